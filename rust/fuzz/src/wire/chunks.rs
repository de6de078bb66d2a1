//! InvokeModel's chunks, which have each event in base64.

use data_encoding::BASE64;

use crate::json::Json;

/// Wraps the payload of each `chunk` line, so that inputs are mutated behind the base64. A payload
/// that starts as a wrapper does is left as it is, so that wrappers are mutated too.
pub fn wrap(lines: &[u8]) -> Vec<u8> {
    let wrap_line = |line: &[u8]| {
        let (head, payload) = line.split_at(line.iter().take_while(|byte| **byte != b'{').count());
        if !head.starts_with(b"chunk") || payload.starts_with(b"{\"bytes\"") {
            return line.to_vec();
        }
        [head, format!(r#"{{"bytes":"{}","p":"ab"}}"#, BASE64.encode(payload)).as_bytes()].concat()
    };
    Vec::from_iter(lines.split(|byte| *byte == b'\n').map(wrap_line)).join(&b'\n')
}

pub fn unwrap(wrapper: &Json) -> Option<Json> {
    let bytes = BASE64.decode(wrapper.at("bytes").text().as_bytes()).ok()?;
    Json::parse(str::from_utf8(&bytes).ok()?)
}

/// What stands beside the event and its padding.
pub fn others(wrapper: &Json) -> impl Iterator<Item = String> {
    let members = wrapper.members().iter().map(|(key, it)| (String::from_utf16_lossy(key), it));
    members.filter(|(key, _)| key != "bytes" && key != "p").map(|(key, it)| format!("{key}:{it}"))
}
