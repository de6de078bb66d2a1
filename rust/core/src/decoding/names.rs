//! The spellings that a policy can have undone, and the order in which that is done.

use arrayvec::ArrayVec;
use strum::EnumString;

/// Those of `Decodings::layers`, and one for JSON's own escapes.
pub(crate) const MAX_LAYERS: usize = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Decoding {
    Escapes,
    Percent,
    Entities,
    Markup,
    Ansi,
    Digits,
    Base64,
    Hex,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Decodings(pub(super) u8);

impl Decodings {
    pub(super) const ESCAPING: Self =
        Self::of(&[Decoding::Escapes, Decoding::Percent, Decoding::Entities]);
    pub(super) const BINARY: Self = Self::of(&[Decoding::Base64, Decoding::Hex]);
    pub(super) const RENDERING: Self =
        Self::of(&[Decoding::Markup, Decoding::Ansi, Decoding::Digits]);

    pub const fn of(names: &[Decoding]) -> Self {
        match names {
            [] => Self(0),
            [first, rest @ ..] => Self::of(rest).with(*first),
        }
    }

    pub const fn with(self, name: Decoding) -> Self {
        Self(self.0 | 1 << name as u8)
    }

    #[inline]
    pub fn has(self, name: Decoding) -> bool {
        self.0 & 1 << name as u8 != 0
    }

    #[inline]
    pub(super) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether any word can be a spelling.
    pub(crate) fn has_runs(self) -> bool {
        !self.and(Self::BINARY).is_empty()
    }

    /// What each layer undoes, in order. Escapes nest three deep and binary runs two. The last
    /// layer is always there, since the edges of blocks go into it.
    pub(crate) fn layers(self) -> ArrayVec<Self, MAX_LAYERS> {
        let escaping = self.and(Self::ESCAPING);
        let mut layers = ArrayVec::from_iter([escaping; 3]);
        if self.has_runs() {
            let [hex, base64] =
                [Decoding::Hex, Decoding::Base64].map(|it| self.and(Self::of(&[it])));
            layers.extend([[hex, escaping, base64, escaping]; 2].into_iter().flatten());
        }
        layers.retain(|layer| !layer.is_empty());
        layers.push(self.and(Self::RENDERING));
        layers
    }
}
