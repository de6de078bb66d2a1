//! The parts of a request: who wrote a value.

use strum::EnumString;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    System,
    User,
    Tool,
    /// A model's own turn, or a text of mixed origin. It may have a value from any of the others.
    #[strum(disabled)]
    Model,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Origins(u8);

impl Origins {
    const NAMED: [Origin; 3] = [Origin::System, Origin::User, Origin::Tool];

    /// Those that a rule lists. Only all three take in the model's turns.
    pub fn listed(origins: &[Origin]) -> Self {
        let listed = origins.iter().copied().fold(Self::default(), Self::with);
        let has_all = Self::NAMED.iter().all(|origin| origins.contains(origin));
        if has_all { listed.with(Origin::Model) } else { listed }
    }

    pub fn with(self, origin: Origin) -> Self {
        Self(self.0 | 1 << origin as u8)
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn contains(self, origin: Origin) -> bool {
        self.0 & 1 << origin as u8 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}
