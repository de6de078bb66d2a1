//! A list of patterns that a filter searches in one value or match.

use std::collections::BTreeMap;
use std::sync::Arc;

use once_cell::race::OnceBox;
use regex_automata::meta::Regex;

use super::syntax;

/// For one list in one thread. The library's 2 MiB keeps overflowing on the packs' longest lists.
const MAX_CACHE_BYTES: usize = 8 << 20;

pub(crate) struct Patterns {
    sources: Vec<String>,
    compiled: OnceBox<Result<Regex, String>>,
}

/// The lists made so far. Most rules of a pack or an import have the same one.
pub(crate) type AllowLists<'a> = BTreeMap<Vec<&'a String>, Arc<Patterns>>;

impl Patterns {
    /// `None` for an empty list. One that `is_tested` has no error to report, and is compiled only
    /// when it is prepared or first asked.
    pub fn new<'a>(
        sources: Vec<&'a String>,
        is_tested: bool,
        lists: &mut AllowLists<'a>,
    ) -> Result<Option<Arc<Self>>, String> {
        if sources.is_empty() {
            return Ok(None);
        }
        let list = lists.entry(sources).or_insert_with_key(|sources| {
            let sources = sources.iter().copied().cloned().collect();
            Arc::new(Self { sources, compiled: OnceBox::new() })
        });
        if !is_tested {
            list.compiled().as_ref().map_err(String::clone)?;
        }
        Ok(Some(Arc::clone(list)))
    }

    /// Whether one of them is found, or `None` if they do not compile after all.
    pub fn occur_in(&self, text: &str) -> Option<bool> {
        self.compiled().as_ref().ok().map(|regex| regex.is_match(text))
    }

    pub(super) fn compiled(&self) -> &Result<Regex, String> {
        self.compiled.get_or_init(|| Box::new(compile(&self.sources)))
    }
}

fn compile(sources: &[String]) -> Result<Regex, String> {
    let parsed = sources.iter().map(|it| syntax::parse_plain(it)).collect::<Result<Vec<_>, _>>()?;
    // These two engines take longer to build than they save on short texts.
    let config = Regex::config().onepass(false).dfa(false).hybrid_cache_capacity(MAX_CACHE_BYTES);
    (Regex::builder().configure(config).build_many_from_hir(&parsed))
        .map_err(|_| "the patterns are too large; use fewer, or lower their counts".into())
}
