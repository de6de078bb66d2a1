//! The WHATWG rules for server-sent events, on a whole text.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    pub name: String,
    pub data: String,
    pub id: String,
    pub retry: Option<u64>,
}

/// The events, and every line that is not data.
pub fn parse(text: &str) -> (Vec<Event>, Vec<String>) {
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut events, mut other_lines, mut event) = (Vec::new(), Vec::new(), Event::default());
    for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            _ if line.is_empty() => {
                events.extend(event.data.pop().map(|_| event.clone()));
                event.name.clear();
                event.data.clear();
            }
            "data" => event.data += &format!("{value}\n"),
            "event" => event.name = value.into(),
            "id" if !value.contains('\0') => event.id = value.into(),
            "retry" if value.bytes().all(|byte| byte.is_ascii_digit()) => {
                event.retry = value.parse().ok().or(event.retry)
            }
            _ => {}
        }
        other_lines.extend((field != "data").then(|| line.into()));
    }
    (events, other_lines)
}
