//! Where required factors occur in a whole text, kept for a text that differs from it in places.

/// With more, searching the other text afresh is no slower.
const MAX_WAKES: usize = 1 << 20;

/// Each is where a factor ends, and its rule.
#[derive(Default)]
pub(crate) struct Wakes(pub(super) Option<Vec<(usize, u32)>>);

impl Wakes {
    pub fn are_known(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub(super) fn add(&mut self, at: usize, rule: u32) {
        self.0.take_if(|all| all.len() >= MAX_WAKES);
        self.0.iter_mut().for_each(|all| all.push((at, rule)));
    }

    /// Gives them the offsets of the other text.
    pub fn move_by(&mut self, moved: impl Fn(usize) -> usize) {
        self.0.iter_mut().flatten().for_each(|(at, _)| *at = moved(*at));
    }
}
