//! Where a growing text is JSON: its strings' escapes, and what each of its parts is.
//!
//! JSON starts at a leading `{` or `[`, also after a `json` fence, and ends at the first character
//! that it does not allow. The text of each string is followed in the same way, one level down.
//! `serde_json` cannot do this, since it neither pauses nor says where things are.

use std::ops::Range;

use crate::json::plain_len;
use crate::matching::Text;

/// JSON, JSON in its strings, and JSON in theirs.
const LEVELS: usize = 3;
const FENCE: &[u8] = b"```json";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    Text,
    /// Brackets, commas, colons, quotes and the spaces between them.
    Punctuation,
    /// A number, `true`, `false` or `null`.
    Scalar,
}

/// A stretch that runs to the start of the next.
#[derive(Clone, Copy)]
pub(crate) struct Zone {
    pub start: usize,
    /// How many JSON strings it is in.
    pub depth: u8,
    pub syntax: Syntax,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    /// Nothing but whitespace since the start, a fence or a whole value.
    #[default]
    Start,
    /// With so many bytes of a fence at its end.
    Prose(u8),
    Value,
    ValueOrEnd,
    Key,
    KeyOrEnd,
    Colon,
    AfterValue,
    InString,
    /// After a backslash, and after so many digits of a `\u`.
    Escape,
    CodeUnit(u8),
    Number(Number),
    /// Which of `WORDS`, and how much of it.
    Word(u8, u8),
}

/// JSON's own, and those that Python writes for numbers that JSON lacks.
const WORDS: [&[u8]; 5] = [b"true", b"false", b"null", b"NaN", b"Infinity"];
const JSON_WORDS: usize = 3;

/// What a number so far ends in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    Minus,
    Zero,
    Whole,
    Point,
    Fraction,
    E,
    Sign,
    Exponent,
}

impl Number {
    fn after(self, byte: u8) -> Option<Self> {
        Some(match (self, byte) {
            (Self::Minus, b'0') => Self::Zero,
            (Self::Minus | Self::Whole, b'0'..=b'9') => Self::Whole,
            (Self::Zero | Self::Whole, b'.') => Self::Point,
            (Self::Point | Self::Fraction, b'0'..=b'9') => Self::Fraction,
            (Self::Zero | Self::Whole | Self::Fraction, b'e' | b'E') => Self::E,
            (Self::E, b'+' | b'-') => Self::Sign,
            (Self::E | Self::Sign | Self::Exponent, b'0'..=b'9') => Self::Exponent,
            _ => return None,
        })
    }

    fn is_complete(self) -> bool {
        matches!(self, Self::Zero | Self::Whole | Self::Fraction | Self::Exponent)
    }
}

#[derive(Clone, Copy, Default)]
struct Level {
    state: State,
    /// A bit for each open container, the innermost lowest: 1 for an object.
    objects: u128,
    open: u8,
    in_key: bool,
    code_unit: u16,
    escape_start: usize,
    /// The last escape, while it is the first half of a surrogate pair: its start and its value.
    high_half: Option<(usize, u16)>,
}

impl Level {
    fn in_string(&self) -> bool {
        matches!(self.state, State::InString | State::Escape | State::CodeUnit(_))
    }

    fn after_value(&self) -> State {
        if self.open == 0 { State::Start } else { State::AfterValue }
    }

    /// The state after a byte that is not in a string, and what it is; nothing if it is not JSON.
    fn after(&mut self, byte: u8, words: &[&[u8]]) -> Option<(State, Syntax)> {
        use State::*;
        let in_object = self.objects & 1 == 1;
        let state = match (self.state, byte) {
            (Number(self::Number::Minus), b'I') => {
                self.state = Value;
                return self.after(byte, words);
            }
            (Number(number), _) => match number.after(byte) {
                Some(longer) => return Some((Number(longer), Syntax::Scalar)),
                None => {
                    self.state = number.is_complete().then(|| self.after_value())?;
                    return self.after(byte, words);
                }
            },
            (Word(which, length), _) => {
                let word = WORDS[usize::from(which)];
                let is_whole = usize::from(length) + 1 == word.len();
                let next = if is_whole { self.after_value() } else { Word(which, length + 1) };
                return (word[usize::from(length)] == byte).then_some((next, Syntax::Scalar));
            }
            // The last three are the bytes of a byte-order mark.
            (Start, b' ' | b'\t' | b'\r' | b'\n' | 0xEF | 0xBB | 0xBF) => {
                return Some((Start, Syntax::Text));
            }
            (Prose(_), _) => return None,
            (state, b' ' | b'\t' | b'\r' | b'\n') => state,
            (Start | Value | ValueOrEnd, b'{' | b'[') if u32::from(self.open) < u128::BITS => {
                self.objects = self.objects << 1 | u128::from(byte == b'{');
                self.open += 1;
                if byte == b'{' { KeyOrEnd } else { ValueOrEnd }
            }
            (KeyOrEnd | ValueOrEnd | AfterValue, b'}' | b']') if in_object == (byte == b'}') => {
                (self.objects, self.open) = (self.objects >> 1, self.open - 1);
                self.after_value()
            }
            (Value | ValueOrEnd | Key | KeyOrEnd, b'"') => {
                self.in_key = matches!(self.state, Key | KeyOrEnd);
                InString
            }
            (Colon, b':') => Value,
            (AfterValue, b',') if in_object => Key,
            (AfterValue, b',') => Value,
            (Value | ValueOrEnd, _) => {
                let word = words.iter().position(|word| word[0] == byte);
                let minus = self::Number::Minus;
                let number = if byte == b'-' { Some(minus) } else { minus.after(byte) };
                let state = word.map(|which| Word(which as u8, 1)).or(number.map(Number))?;
                return Some((state, Syntax::Scalar));
            }
            _ => return None,
        };
        Some((state, Syntax::Punctuation))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Structure {
    /// Each but the first is in use while the one before it is in a string.
    levels: [Level; LEVELS],
    /// What follows `Prose` at the top needs no zone until there is JSON again.
    zones: Vec<Zone>,
    /// With what each means, at the deepest level that it is an escape of.
    escapes: Vec<(Range<usize>, char)>,
    /// Whether only the top level is followed.
    is_flat: bool,
    /// Whether a parser has accepted the text, so that any of `WORDS` in it is meant as a value.
    is_parsed: bool,
}

impl Structure {
    /// For a text that is one JSON value of any type.
    pub fn of_value(is_flat: bool) -> Self {
        let mut structure = Self { is_flat, is_parsed: true, ..Self::default() };
        structure.levels[0].state = State::Value;
        structure
    }

    /// Whether nothing but a backtick can change it.
    #[inline]
    pub fn is_dormant(&self) -> bool {
        self.levels[0].state == State::Prose(0)
    }

    /// Whether all that has not been discarded is plain text.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.zones.is_empty()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.zones) + size_of_val(&*self.escapes)
    }

    /// A block starts here, which may be JSON though the one before it was not.
    pub fn start_block(&mut self) {
        if let State::Prose(_) = self.levels[0].state {
            self.levels[0] = Level::default();
        }
    }

    /// Reads the text from `at` on.
    pub fn read(&mut self, text: Text, mut at: usize) {
        while let bytes @ [_, ..] = text.bytes_from(at) {
            let skipped = self.inert_len(bytes);
            at += skipped;
            if let Some(byte) = bytes.get(skipped) {
                self.feed(0, *byte, at..at + 1);
                at += 1;
            }
        }
    }

    /// The text is complete, so an escape that has begun is none.
    pub fn finish(&mut self) {
        self.levels[0] = Level { state: State::Prose(0), ..Level::default() };
    }

    fn in_use(&self) -> impl Iterator<Item = &Level> {
        let strings = self.levels.iter().take_while(|level| level.in_string()).count();
        self.levels.iter().take(if self.is_flat { 1 } else { strings + 1 })
    }

    /// How many of `bytes` change nothing.
    #[inline]
    fn inert_len(&self, bytes: &[u8]) -> usize {
        if self.is_dormant() {
            return memchr::memchr(b'`', bytes).unwrap_or(bytes.len());
        }
        let is_calm = |level: &Level| {
            matches!(level.state, State::InString | State::Prose(0)) && level.high_half.is_none()
        };
        // An innermost string gets its zone from its first character.
        let has_zone = self.zones.last().is_some_and(|zone| zone.syntax == Syntax::Text);
        if !has_zone || !self.in_use().all(is_calm) {
            return 0;
        }
        let plain = plain_len(bytes, false);
        memchr::memchr(b'`', &bytes[..plain]).unwrap_or(plain)
    }

    /// Takes a byte of the text at this depth, which `span` of the original spells.
    fn feed(&mut self, depth: usize, byte: u8, span: Range<usize>) {
        let is_followed = depth == 0 || !self.is_flat;
        let Some(level) = self.levels.get_mut(depth).filter(|_| is_followed) else {
            return self.mark(span.start, depth, Syntax::Text);
        };
        let words = if self.is_parsed { &WORDS } else { &WORDS[..JSON_WORDS] };
        if level.in_string() {
            return self.feed_string(depth, byte, span);
        }
        let Some((state, syntax)) = level.after(byte, words) else {
            return self.feed_prose(depth, byte, span.start);
        };
        level.state = state;
        if let Some(inner) = self.levels.get_mut(depth + 1).filter(|_| state == State::InString) {
            *inner = Level::default();
        }
        self.mark(span.start, depth, syntax);
    }

    fn feed_prose(&mut self, depth: usize, byte: u8, start: usize) {
        let fence = if let State::Prose(length) = self.levels[depth].state { length } else { 0 };
        let state = match FENCE.get(usize::from(fence)) {
            Some(next) if *next == byte.to_ascii_lowercase() => State::Prose(fence + 1),
            None if matches!(byte, b'{' | b'[') => {
                self.levels[depth] = Level::default();
                return self.feed(depth, byte, start..start + 1);
            }
            None if byte.is_ascii_whitespace() => State::Start,
            // Such as `jsonl` and `json5`.
            None if byte.is_ascii_alphanumeric() => State::Prose(fence),
            _ if byte == b'`' => State::Prose(if fence == 3 { 3 } else { 1 }),
            _ => State::Prose(0),
        };
        self.levels[depth] = Level { state, ..Level::default() };
        self.mark(start, depth, Syntax::Text);
    }

    fn feed_string(&mut self, depth: usize, byte: u8, span: Range<usize>) {
        let level = &mut self.levels[depth];
        let meaning = match (level.state, byte) {
            (State::InString, b'\\') => {
                return (level.state, level.escape_start) = (State::Escape, span.start);
            }
            (State::InString, b'"') => {
                level.state = if level.in_key { State::Colon } else { level.after_value() };
                level.high_half = None;
                return self.mark(span.start, depth, Syntax::Punctuation);
            }
            (State::InString, b' '..) => {
                level.high_half = None;
                return self.feed(depth + 1, byte, span);
            }
            (State::Escape, b'u') => {
                return (level.state, level.code_unit) = (State::CodeUnit(0), 0);
            }
            (State::Escape, b'"' | b'\\' | b'/') => byte.into(),
            (State::Escape, b'n') => 0x0A,
            (State::Escape, b'r') => 0x0D,
            (State::Escape, b't') => 0x09,
            (State::Escape, b'b') => 0x08,
            (State::Escape, b'f') => 0x0C,
            (State::CodeUnit(count), _) if byte.is_ascii_hexdigit() => {
                let digit = char::from(byte).to_digit(16).unwrap_or(0);
                level.code_unit = level.code_unit << 4 | digit as u16;
                if count < 3 {
                    return level.state = State::CodeUnit(count + 1);
                }
                level.code_unit
            }
            (State::InString, _) => return self.feed_prose(depth, byte, span.start),
            _ => {
                let start = level.escape_start;
                return self.feed_prose(depth, byte, start);
            }
        };
        self.complete_escape(depth, meaning, span.end);
    }

    fn complete_escape(&mut self, depth: usize, code_unit: u16, end: usize) {
        let level = &mut self.levels[depth];
        let own = level.escape_start..end;
        let pair = level.high_half.take().and_then(|(start, high)| {
            Some((start, char::decode_utf16([high, code_unit]).next()?.ok()?))
        });
        let alone = char::from_u32(code_unit.into()).unwrap_or(char::REPLACEMENT_CHARACTER);
        let (start, meaning) = pair.unwrap_or((own.start, alone));
        level.high_half = (0xD800..0xDC00).contains(&code_unit).then_some((own.start, code_unit));
        level.state = State::InString;
        // An outer level's escapes that spell this one are part of it.
        while self.escapes.pop_if(|(outer, _)| outer.start >= start).is_some() {}
        self.escapes.push((start..end, meaning));
        if pair.is_none() {
            self.feed(depth + 1, if meaning.is_ascii() { meaning as u8 } else { 0x80 }, own);
        }
    }

    #[inline]
    fn mark(&mut self, start: usize, depth: usize, syntax: Syntax) {
        let last = self.zones.last().map_or((0, Syntax::Text), |last| (last.depth, last.syntax));
        if last != (depth as u8, syntax) {
            self.zones.push(Zone { start, depth: depth as u8, syntax });
        }
    }

    /// The start of an escape that is not complete, or may be half of a pair.
    pub fn undecided_escape(&self) -> Option<usize> {
        let start = |level: &Level| match (level.high_half, level.state) {
            (Some((start, _)), _) => Some(start),
            (None, State::Escape | State::CodeUnit(_)) => Some(level.escape_start),
            _ => None,
        };
        self.in_use().filter_map(start).min()
    }

    /// Whether an escape ends after `offset`, or has not ended.
    #[inline]
    pub fn has_escape_from(&self, offset: usize) -> bool {
        !self.is_blank()
            && (self.escapes.last().is_some_and(|(last, _)| last.end > offset)
                || self.undecided_escape().is_some())
    }

    /// The escapes that overlap `range`.
    pub fn escapes(&self, range: Range<usize>) -> impl Iterator<Item = &(Range<usize>, char)> {
        let first = self.escapes.partition_point(|(escape, _)| escape.end <= range.start);
        self.escapes[first..].iter().take_while(move |(escape, _)| escape.start < range.end)
    }

    /// The zones that overlap `range`, each with its whole extent.
    pub fn zones(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, Zone)> {
        let after = self.zones.partition_point(|zone| zone.start <= range.start);
        let prose = Zone { start: 0, depth: 0, syntax: Syntax::Text };
        let zones = (after..=self.zones.len()).map(move |next| {
            let zone = next.checked_sub(1).map_or(prose, |own| self.zones[own]);
            (zone.start..self.zones.get(next).map_or(usize::MAX, |next| next.start), zone)
        });
        zones.take_while(move |(extent, _)| extent.start < range.end)
    }

    /// The escape or scalar that a cut at `offset` would split. One that may go on has no end.
    pub fn split_by(&self, offset: usize) -> Option<Range<usize>> {
        let undecided = self.undecided_escape().filter(|start| *start < offset);
        let zone = self.zones(offset..offset).next();
        let scalar = zone.filter(|(_, zone)| zone.syntax == Syntax::Scalar).map(|(all, _)| all);
        let escape = || self.escapes(offset..offset).next().map(|(escape, _)| escape.clone());
        scalar.or(undecided.map(|start| start..usize::MAX)).or_else(escape)
    }

    /// Forgets what ends by `offset`.
    pub fn discard_before(&mut self, offset: usize) {
        let spent = self.escapes.partition_point(|(escape, _)| escape.end <= offset);
        if spent > self.escapes.len() / 2 {
            self.escapes.drain(..spent);
            self.escapes.shrink_to(2 * self.escapes.len().max(16));
        }
        let begun = self.zones.partition_point(|zone| zone.start <= offset);
        let is_prose = |zone: &Zone| (zone.depth, zone.syntax) == (0, Syntax::Text);
        let spent = begun - usize::from(self.zones[..begun].last().is_some_and(|it| !is_prose(it)));
        if spent > self.zones.len() / 2 {
            self.zones.drain(..spent);
            self.zones.shrink_to(2 * self.zones.len().max(16));
        }
    }
}
