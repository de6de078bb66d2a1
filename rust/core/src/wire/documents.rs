//! The texts of a request that `documents_from` protects.

use std::collections::HashSet;

use super::prompt::{self, Role};
use crate::json::Json;
use crate::rule::Origin;

/// Each distinct text of the `requests`, with who wrote it. One author's texts in a row are one.
/// Tools and settings are left out: a call repeats its tool's words, and an answer its prediction's.
pub(super) fn of_requests(requests: &[Json]) -> Vec<(Origin, String)> {
    let mut documents = Vec::<(Origin, String)>::new();
    let items = requests.iter().flat_map(|request| prompt::items(*request, true));
    for item in items.filter(|it| !it.part.is_setting && it.part.origin != Origin::Model) {
        let text = if item.node.is_string() { item.node.text() } else { item.node.raw().into() };
        match (item.role, documents.last_mut()) {
            (Role::Text | Role::NextPart, Some((origin, last))) if *origin == item.part.origin => {
                last.extend(["\n", &text]);
            }
            _ => documents.push((item.part.origin, text.into())),
        }
    }
    let mut seen = HashSet::new();
    let is_new = Vec::from_iter(documents.iter().map(|it| seen.insert((it.0 as u8, &it.1))));
    documents.into_iter().zip(is_new).filter_map(|(it, is_new)| is_new.then_some(it)).collect()
}
