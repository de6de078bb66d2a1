//! The few characters that texts are made of, and all that the reference knows about them.

/// Those that patterns name. They are their own plain spelling.
pub const PLAIN: &[char] = &[
    'a', 'b', 'c', '1', ' ', '0', '7', 'A', 'f', 'i', 'e', 'q', 'Z', '-', '_', '.', '=', '\n', 'é',
    'É', 'ж', 'Ж', '中', '😀',
];
pub const INVISIBLE: [char; 2] = ['\u{200B}', '\u{AD}'];
pub const ACCENT: char = '\u{301}';
pub const FOLDS: &[(char, &str)] = &[
    ('ａ', "a"),
    ('ｂ', "b"),
    ('１', "1"),
    ('＝', "="),
    ('𝐀', "A"),
    ('ﬁ', "fi"),
    ('ﬀ', "ff"),
    ('\u{A0}', " "),
    ('\u{2011}', "-"),
];

pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn is_unspaced(c: char) -> bool {
    matches!(c, '中' | '文')
}

pub fn in_both_cases(c: char) -> Vec<char> {
    c.to_lowercase().chain(c.to_uppercase()).collect()
}

/// A character as rules see it.
pub struct Symbol {
    pub letter: char,
    /// The bytes of the character that it came from.
    pub origin: std::ops::Range<usize>,
}

pub struct Folded {
    pub symbols: Vec<Symbol>,
    /// How many invisible characters lie before each symbol, and before the end.
    pub gaps: Vec<usize>,
}

impl Folded {
    pub fn new(text: &str) -> Self {
        let (mut symbols, mut gaps) = (Vec::new(), vec![0]);
        for (start, c) in text.char_indices() {
            let origin = start..start + c.len_utf8();
            if INVISIBLE.contains(&c) {
                gaps[symbols.len()] += 1;
                continue;
            }
            let plain = FOLDS.iter().find(|(original, _)| *original == c);
            for letter in plain.map_or(&text[origin.clone()], |(_, plain)| plain).chars() {
                symbols.push(Symbol { letter, origin: origin.clone() });
                gaps.push(0);
            }
        }
        Self { symbols, gaps }
    }

    pub fn letter(&self, at: usize) -> Option<char> {
        self.symbols.get(at).map(|symbol| symbol.letter)
    }
}
