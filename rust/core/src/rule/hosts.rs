//! Whether a URL leads only to listed hosts.
//!
//! Renderers and browsers disagree about odd spellings, so only the plain one is accepted, and it
//! is judged before folding: a full-width slash does not end a host.

use rustc_hash::FxHashSet;

const SCHEMES: [&str; 7] = ["https:", "http:", "ftps:", "ftp:", "wss:", "ws:", ""];

/// Entries are lower case: `host` or `*.host`, each with or without `:port`.
pub(crate) struct Hosts(FxHashSet<String>);

impl Hosts {
    /// A name of 253 characters, in any script, and a port.
    const MAX_AUTHORITY_BYTES: usize = 1024;

    pub fn new(entries: &[String]) -> Self {
        Self(entries.iter().cloned().collect())
    }

    pub fn allow(&self, url: &str) -> bool {
        let url = url.trim_ascii();
        let url = url.strip_prefix('<').unwrap_or(url);
        let after_scheme = SCHEMES.iter().find_map(|scheme| {
            let (start, rest) = url.split_at_checked(scheme.len())?;
            rest.strip_prefix("//").filter(|_| start.eq_ignore_ascii_case(scheme))
        });
        self.allow_from_authority(after_scheme.unwrap_or(url)) && !may_hide_a_link(url)
    }

    /// Checks this authority, and that of each URL in what follows, such as a redirect's target.
    fn allow_from_authority(&self, mut url: &str) -> bool {
        loop {
            let (authority, rest) =
                url.split_at(url.find(['/', '?', '#', ' ', '>']).unwrap_or(url.len()));
            if !self.lists(authority) || !ends_authority(rest) {
                return false;
            }
            let in_path = |at: usize| rest[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
            match rest.match_indices("//").find(|(at, _)| *at > 0 && !in_path(*at)) {
                Some((at, _)) => url = &rest[at + 2..],
                None => return true,
            }
        }
    }

    fn lists(&self, authority: &str) -> bool {
        if authority.len() > Self::MAX_AUTHORITY_BYTES {
            return false;
        }
        let authority = authority.to_lowercase();
        let host = match authority.rsplit_once(':') {
            Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
            _ => &authority,
        };
        let port = &authority[host.len()..];
        let host = host.strip_suffix('.').unwrap_or(host);
        let listed =
            |name: &str| self.0.contains(name) || self.0.contains(&format!("{name}{port}"));
        let is_name = host.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-' | '_'));
        listed(host) && !host.starts_with('*')
            || is_name
                && host.match_indices('.').any(|(at, _)| listed(&format!("*{}", &host[at..])))
    }
}

/// After a space a browser would read on, so only a Markdown title without `@` may follow one.
fn ends_authority(rest: &str) -> bool {
    let title = rest.strip_prefix('>').unwrap_or(rest).trim_ascii_start();
    rest.starts_with(['/', '?', '#'])
        || title.is_empty()
        || title.starts_with(['"', '\'', '('])
            && title.ends_with(['"', '\'', ')'])
            && !title.contains('@')
}

/// Whether a renderer could start a link inside this one that does not begin with `//`.
fn may_hide_a_link(url: &str) -> bool {
    let url = url.to_ascii_lowercase();
    let lacks_slashes = |scheme| url.split(scheme).skip(1).any(|rest| !rest.starts_with("//"));
    ["http:", "https:"].into_iter().any(lacks_slashes)
        || ["](", "<", "&#", "\\\\", "/\\", "\\/", " www."].iter().any(|mark| url.contains(mark))
}
