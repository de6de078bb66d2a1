//! What the text of one finding may mean.

use super::layer::Layer;
use super::names::Decodings;
use crate::fold::HIDDEN;
use crate::matching::Text;

/// The value as it is written, and after each level of decoding that changes it.
fn levels(written: &str) -> Vec<String> {
    let mut levels = vec![written.to_owned()];
    for names in Decodings::ESCAPING.or(Decodings::RENDERING).layers() {
        let mut layer = Layer::new(true);
        layer.decode(Text::whole(&levels[levels.len() - 1]), names, &[], true);
        levels.extend((!layer.replaced().is_empty()).then(|| layer.text().from(0).to_owned()));
    }
    levels
}

/// The readings that say all that `written` does. One that drops a tag or a comment does not.
pub(crate) fn spellings_of(written: &str) -> Vec<String> {
    let mut levels = levels(written).into_iter();
    levels.next().into_iter().chain(levels.filter(|it| !it.contains(HIDDEN))).collect()
}

/// What a reader sees of `written`.
pub(crate) fn as_shown(written: &str) -> String {
    crate::fold::fold(&levels(written).pop().unwrap_or_default()).into_owned()
}
