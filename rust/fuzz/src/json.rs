//! JSON as a JavaScript client holds it: strings are UTF-16, so half of a pair is a value too.

use std::fmt::{self, Write};

const MAX_DEPTH: usize = 200;
const MAX_FOLLOWED_DEPTH: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub enum Json {
    Null,
    /// A number, `true` or `false`, as written.
    Word(String),
    Text(Vec<u16>),
    List(Vec<Json>),
    Object(Vec<(Vec<u16>, Json)>),
}

pub fn utf16(text: &str) -> Vec<u16> {
    text.encode_utf16().collect()
}

impl Json {
    pub fn parse(mut text: &str) -> Option<Self> {
        Self::take(&mut text, 0).filter(|_| text.trim_ascii().is_empty())
    }

    /// As `parse`, but numbers too must be as RFC 8259 has them.
    pub fn parse_strictly(text: &str) -> Option<Self> {
        let (value, mut is_strict) = (Self::parse(text)?, true);
        value.walk(&mut Vec::new(), &mut |_, node| {
            is_strict &= !matches!(node, Self::Word(word) if !is_strict_word(word));
        });
        (is_strict && !text.contains('\x0C')).then_some(value)
    }

    /// The values of JSON Lines, of an array that may be unfinished, or of one document.
    pub fn parse_series(mut text: &str) -> Option<Vec<Self>> {
        let mut values = Vec::new();
        loop {
            text = text.trim_start_matches(|c| "[,] \t\r\n\x0C\u{FEFF}".contains(c));
            if text.is_empty() {
                return Some(values);
            }
            values.push(Self::take(&mut text, 0)?);
        }
    }

    fn take(text: &mut &str, depth: usize) -> Option<Self> {
        if depth > MAX_DEPTH {
            None
        } else if eat(text, '"') {
            take_string(text).map(Self::Text)
        } else if eat(text, '[') {
            take_until(text, ']', |text| Self::take(text, depth + 1)).map(Self::List)
        } else if eat(text, '{') {
            let member = |text: &mut &str| {
                let key = eat(text, '"').then(|| take_string(text))??;
                Some((key, eat(text, ':').then(|| Self::take(text, depth + 1))??))
            };
            take_until(text, '}', member).map(Self::Object)
        } else {
            let rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || "+-.".contains(c));
            match &std::mem::replace(text, rest).strip_suffix(rest)? {
                &"null" => Some(Self::Null),
                word => (matches!(*word, "true" | "false") || word.parse::<f64>().is_ok())
                    .then(|| Self::Word((*word).into())),
            }
        }
    }

    /// Follows keys joined by dots. Of two equal keys the last counts.
    pub fn at(&self, path: &str) -> &Self {
        path.split('.').fold(self, |node, name| {
            let is_wanted = |key: &[u16]| key.iter().copied().eq(name.encode_utf16());
            let found = node.members().iter().rfind(|(key, _)| is_wanted(key));
            found.map_or(&Self::Null, |(_, value)| value)
        })
    }

    pub fn members(&self) -> &[(Vec<u16>, Self)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn units(&self) -> &[u16] {
        if let Self::Text(units) = self { units } else { &[] }
    }

    pub fn text(&self) -> String {
        String::from_utf16_lossy(self.units())
    }

    /// As in Python, except that every number is true.
    pub fn is_truthy(&self) -> bool {
        matches!(self, Self::Word(word) if word != "false")
            || self.units().len() + self.items().len() + self.members().len() > 0
    }

    pub fn depth(&self) -> usize {
        let inner = self.items().iter().chain(self.members().iter().map(|(_, value)| value));
        let is_container = matches!(self, Self::List(_) | Self::Object(_));
        inner.map(Self::depth).max().unwrap_or(0) + usize::from(is_container)
    }

    /// Whether `edited` differs only in its keys and strings, and in scalars that became strings.
    /// JSON in strings must keep its shape too, so many `levels` down.
    pub fn has_shape_of(&self, edited: &Self, levels: usize) -> bool {
        match (self, edited) {
            (Self::List(ours), Self::List(theirs)) => {
                ours.len() == theirs.len()
                    && ours.iter().zip(theirs).all(|(a, b)| a.has_shape_of(b, levels))
            }
            (Self::Object(ours), Self::Object(theirs)) => {
                ours.len() == theirs.len()
                    && ours.iter().zip(theirs).all(|(a, b)| a.1.has_shape_of(&b.1, levels))
            }
            (Self::Text(_), Self::Text(_)) if levels > 0 => Self::parse_followed(&self.text())
                .is_none_or(|ours| {
                    let theirs = Self::parse_strictly(&edited.text());
                    theirs.is_some_and(|theirs| ours.has_shape_of(&theirs, levels - 1))
                }),
            (Self::Null | Self::Word(_) | Self::Text(_), Self::Text(_)) => true,
            _ => self == edited,
        }
    }

    /// A list or an object that is promised to stay JSON when its text is redacted.
    pub fn parse_followed(text: &str) -> Option<Self> {
        Self::parse_strictly(text).filter(|value| (1..=MAX_FOLLOWED_DEPTH).contains(&value.depth()))
    }

    /// Visits this value and all that is in it, each with the keys that lead to it.
    pub fn walk<'a>(&'a self, path: &mut Vec<String>, visit: &mut dyn FnMut(&[String], &'a Self)) {
        visit(path, self);
        self.items().iter().for_each(|item| item.walk(path, visit));
        for (key, value) in self.members() {
            path.push(String::from_utf16_lossy(key));
            value.walk(path, visit);
            path.pop();
        }
    }
}

fn is_strict_word(word: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
    let number = word.strip_prefix('-').unwrap_or(word);
    let (decimal, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, "0"));
    let parts = [whole, fraction, exponent.strip_prefix(['+', '-']).unwrap_or(exponent)];
    matches!(word, "true" | "false")
        || parts.into_iter().all(is_digits) && (whole == "0" || !whole.starts_with('0'))
}

fn eat(text: &mut &str, wanted: char) -> bool {
    *text = text.trim_start_matches([' ', '\t', '\r', '\n']);
    text.strip_prefix(wanted).map(|rest| *text = rest).is_some()
}

fn take_until<T>(
    text: &mut &str,
    close: char,
    take_item: impl Fn(&mut &str) -> Option<T>,
) -> Option<Vec<T>> {
    let mut items = Vec::new();
    while !eat(text, close) {
        (items.is_empty() || eat(text, ',')).then_some(())?;
        items.push(take_item(text)?);
    }
    Some(items)
}

fn take_string(text: &mut &str) -> Option<Vec<u16>> {
    let (mut units, mut chars) = (Vec::new(), text.chars());
    loop {
        match chars.next().filter(|c| *c >= ' ')? {
            '"' => break,
            '\\' => units.push(match chars.next()? {
                'u' => {
                    (0..4).try_fold(0, |unit, _| Some(unit * 16 + chars.next()?.to_digit(16)?))?
                }
                escape => b"\"\\/\x08\x0C\n\r\t"["\"\\/bfnrt".find(escape)?].into(),
            } as u16),
            c => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
        }
    }
    *text = chars.as_str();
    Some(units)
}

fn write_string(output: &mut fmt::Formatter, units: &[u16]) -> fmt::Result {
    output.write_char('"')?;
    char::decode_utf16(units.iter().copied()).try_for_each(|decoded| match decoded {
        Ok(c @ ('"' | '\\')) => write!(output, "\\{c}"),
        Ok(c @ ..' ') => write!(output, "\\u{:04x}", c as u32),
        Ok(c) => output.write_char(c),
        Err(half) => write!(output, "\\u{:04x}", half.unpaired_surrogate()),
    })?;
    output.write_char('"')
}

impl fmt::Display for Json {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        let comma = |position: usize| if position == 0 { "" } else { "," };
        match self {
            Self::Null => output.write_str("null"),
            Self::Word(word) => output.write_str(word),
            Self::Text(units) => write_string(output, units),
            Self::List(items) => {
                output.write_char('[')?;
                for (position, item) in items.iter().enumerate() {
                    write!(output, "{}{item}", comma(position))?;
                }
                output.write_char(']')
            }
            Self::Object(members) => {
                output.write_char('{')?;
                for (position, (key, value)) in members.iter().enumerate() {
                    output.write_str(comma(position))?;
                    write_string(output, key)?;
                    write!(output, ":{value}")?;
                }
                output.write_char('}')
            }
        }
    }
}
