//! The wire's short cuts against its plain path, on seeded random input: the same bytes, units and
//! findings after each chunk.

mod common;

use std::sync::Arc;

use common::{Random, seeds, thinning};
use data_encoding::BASE64;
use holdback_core::{
    Action, ChannelKind, Delivery, DocumentsSpec, Format, Options, Policy, Reading, Reason,
    RuleSpec, Session, Source, Unit,
};

/// A format, the events of which its streams are mostly made, and their ending. In Bedrock's, a name
/// and a space come before the JSON, and `|` parts two events.
///
/// | Marker | Becomes |
/// |---|---|
/// | `$TEXT` | A piece of text |
/// | `$COPY` | That piece, or now and then another |
/// | `$BRACE` | A piece that begins, continues or ends an object |
/// | `$ALL` | All pieces so far |
/// | `$ID` | A string that always changes, and may be empty or have a value in it |
/// | `$WORD` | A string that seldom changes, and then as `$ID` |
/// | `$N`, `$PAD` | A number, and spaces |
/// | `$INDEX` | Nearly always 0 |
type Script = (&'static str, &'static [&'static str], &'static str);

const CHAT_END: &str = "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"},{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";
const ANTHROPIC_END: &str = "data: {\"type\":\"content_block_stop\"}\n\ndata: {\"type\":\"message_delta\",\"delta\":{\"stop_reason\":\"end_turn\"}}\n\ndata: {\"type\":\"message_stop\"}\n\n";

const SCRIPTS: &[Script] = &[
    (
        "openai-chat",
        &[
            "data: {\"id\":$ID,\"created\":$N,\"choices\":[{\"index\":$INDEX,\"delta\":{\"content\":$TEXT}}],\"usage\":{\"cost\":$N},\"obfuscation\":$ID}\n\n",
            "data: {\"provider\":$WORD,\"metadata\":{\"id\":$WORD},\"choices\":[{\"delta\":{\"content\":$TEXT}}],$WORD:1}\n\n",
            ": $WORD\n\n",
            "data: {\"choices\":[{\"delta\":{\"refusal\":$TEXT},\"finish_reason\":\"\"}],\"error\":$WORD}\n\n",
        ],
        CHAT_END,
    ),
    (
        "openai-chat",
        &[
            "data: {\"choices\":[{\"delta\":{\"reasoning_content\":$TEXT,\"reasoning\":$COPY,\"reasoning_details\":[{\"text\":$COPY,\"data\":$ID}]}}]}\n\n",
            "data: {\"choices\":[{\"delta\":{\"reasoning\":$TEXT,\"reasoning_details\":[{\"text\":$COPY},{\"text\":$COPY}]}}]}\n\n",
            "data: {\"choices\":[{\"text\":$COPY,\"delta\":{\"token_id\":$N,\"content\":$TEXT}}]}\n\n",
            "data: {\"choices\":[{\"delta\":{\"reasoning\":$TEXT},\"token_ids\":[$N]}]}\n\n",
            "data: {\"choices\":[{\"delta\":{\"reasoning\":$TEXT,\"content\":$COPY}}]}\n\n",
            "data: {\"choices\":[{\"delta\":{\"content\":[{\"text\":$TEXT},{\"text\":$COPY}]}}]}\n\n",
        ],
        CHAT_END,
    ),
    (
        "openai-chat",
        &[
            "data: {\"choices\":[{\"delta\":{\"content\":$TEXT},\"logprobs\":{\"content\":[{\"token\":$WORD,\"logprob\":$N}]}}]}\n\n",
            "data: {\"choices\":[{\"delta\":{\"content\":$TEXT},\"top_logprobs\":[{\"token\":$WORD,\"bytes\":[55,$N]}]}]}\n\n",
            "data: {\"choices\":[{\"delta\":{\"audio\":{\"expires_at\":$N},\"content\":$TEXT},\"stop_reason\":[$N]}]}\n\n",
        ],
        CHAT_END,
    ),
    (
        "openai-chat",
        &[
            "data: {\"choices\":[{\"delta\":{\"tool_calls\":[{\"index\":$INDEX,\"id\":$ID,\"function\":{\"arguments\":$TEXT}}]}}]}\n\n",
            "data: {\"choices\":[{\"delta\":{\"tool_calls\":[{\"id\":$WORD,\"function\":{\"name\":\"f\",\"arguments\":$TEXT}}]}}]}\n\n",
            "data: {\"choices\":[{\"delta\":{\"tool_calls\":[{\"custom\":{\"input\":$TEXT}}]}}]}\n\n",
        ],
        "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"$FINISH\"}]}\n\ndata: [DONE]\n\n",
    ),
    (
        "openai-chat",
        &[
            "data: {\"choices\":[{\"delta\":{\"tool_calls\":[{\"id\":$ID,\"function\":{\"name\":\"g\"}}]}}]}\n\n",
            "data: {\"choices\":[{\"delta\":{\"tool_calls\":[{\"function\":{\"arguments\":$BRACE}}]}}]}\n\n",
            "data: {\"choices\":[{\"delta\":{\"tool_calls\":[{\"function\":{\"arguments\":$BRACE}}]}}]}\n\n",
        ],
        CHAT_END,
    ),
    (
        "openai-responses",
        &[
            "data: {\"type\":\"response.output_text.delta\",\"delta\":$TEXT,\"user\":$WORD}\n\n",
            "data: {\"type\":\"response.output_text.delta\",\"item_id\":$ID,\"sequence_number\":$N,\"delta\":$TEXT}\r\n\r\n",
        ],
        "data: {\"type\":\"response.output_text.done\",\"text\":$ALL}\r\n\r\ndata: {\"type\":\"response.completed\",\"response\":{\"user\":$WORD,\"instructions\":$WORD}}\r\n\r\n",
    ),
    (
        "anthropic",
        &[
            "event: content_block_delta\ndata: {\"index\":0,\"delta\":{\"text\":$TEXT}$PAD}\n\n",
            "id: $WORD\nevent: content_block_delta\ndata: {\"delta\":{\"thinking\":$TEXT,\"signature\":$ID}}\n\n",
        ],
        ANTHROPIC_END,
    ),
    (
        "anthropic",
        &[
            "event: content_block_delta\ndata: {\"index\":0,\"delta\":{\"partial_json\":$TEXT}$PAD}\n\n",
        ],
        ANTHROPIC_END,
    ),
    (
        "gemini",
        &[
            "data: {\"candidates\":[{\"content\":{\"parts\":[{\"text\":$TEXT}]}}],\"usageMetadata\":{\"totalTokenCount\":$N},\"responseId\":$ID}\n\n",
            "data: {\"candidates\":[{\"content\":{\"parts\":[{\"text\":$TEXT}]},\"finishReason\":\"STOP\"}]}\n\n",
            "data: {\"candidates\":[{\"content\":{\"parts\":[{\"text\":$TEXT}]},\"finishMessage\":\"a\"}]}\n\n",
            "data: {\"candidates\":[{\"content\":{\"parts\":[{\"text\":$TEXT,\"thought\":$WORD}]},\"finishReason\":$INDEX}]}\n\n",
            "data: {\"candidates\":[{\"content\":{\"parts\":[{\"text\":$TEXT,\"functionResponse\":{\"response\":{\"id\":$WORD,\"n\":[$N,$N,$N]}}}]}}]}\n\n",
        ],
        "data: {\"candidates\":[{\"finishReason\":\"STOP\"}]}\n\n",
    ),
    (
        "ollama",
        &["{\"model\":$ID,\"created_at\":$ID,\"response\":$TEXT,\"done\":false}\n"],
        "{\"done\":true,\"done_reason\":\"stop\"}\n",
    ),
    (
        "bedrock",
        &[
            "contentBlockDelta {\"contentBlockIndex\":0,\"delta\":{\"text\":$TEXT},\"p\":$ID}",
            "contentBlockDelta {\"delta\":{\"reasoningContent\":{\"text\":$TEXT}}}$PAD",
            "contentBlockOther {\"contentBlockIndex\":0,\"delta\":{\"text\":$TEXT},\"p\":$ID}",
            "contentBlockDelta {\"contentBlockIndex\":1,\"delta\":{\"toolUse\":{\"input\":$TEXT}}}",
        ],
        "contentBlockStop {\"contentBlockIndex\":1}|messageStop {\"stopReason\":\"end_turn\"}",
    ),
    (
        "bedrock-invoke",
        &[
            "chunk {\"type\":\"content_block_delta\",\"id\":$ID,\"delta\":{\"text\":$TEXT}}",
            "chunk {\"contentBlockDelta\":{\"delta\":{\"text\":$TEXT},\"contentBlockIndex\":$INDEX}}",
        ],
        "chunk {\"type\":\"message_delta\",\"delta\":{\"stop_reason\":\"end_turn\"}}|chunk {\"type\":\"message_stop\"}",
    ),
    (
        "ai-sdk",
        &[
            "data: {\"type\":\"text-delta\",\"id\":$WORD,\"delta\":$TEXT}\n\n",
            "data: {\"type\":\"finish-step\"}\n\n",
        ],
        "data: {\"type\":\"finish\"}\n\ndata: [DONE]\n\n",
    ),
];

type Text = fn(&mut Random, usize) -> String;

/// Writes one stream.
struct Writer<'a> {
    random: &'a mut Random,
    text: Text,
    all: String,
    word: String,
}

impl Writer<'_> {
    fn id(&mut self) -> String {
        match self.random.below(8) {
            0 => String::new(),
            1 | 3 => ["CASE-123456", "12345", "nightjar"][self.random.below(3)].into(),
            2 => (self.text)(self.random, 3),
            _ => format!("x{}", self.random.below(1000)),
        }
    }

    fn fill(&mut self, event: &str) -> String {
        let piece = (self.text)(self.random, 3);
        self.all += if event.contains("$TEXT") { &piece } else { "" };
        let quote = |text: &str| serde_json::to_string(text).unwrap();
        let mut stretches = event.split('$');
        let mut filled = stretches.next().unwrap().to_owned();
        for stretch in stretches {
            let end = stretch.find(|it: char| !it.is_ascii_uppercase()).unwrap_or(stretch.len());
            let is_rare = self.random.below(12) == 0;
            filled += &match &stretch[..end] {
                "COPY" if is_rare => quote(&self.id()),
                "TEXT" | "COPY" => quote(&piece),
                "BRACE" => quote(["{", " ", "}"][self.random.below(3)]),
                "ALL" => quote(&self.all),
                "ID" => quote(&self.id()),
                "WORD" => {
                    if is_rare {
                        self.word = self.id();
                    }
                    quote(&self.word)
                }
                "N" if is_rare => {
                    ["0", "-1", "2.50", "1e3", "12345", "07"][self.random.below(6)].into()
                }
                "N" => self.random.below(200).to_string(),
                "PAD" => " ".repeat(self.random.below(12)),
                "INDEX" => u8::from(is_rare).to_string(),
                "FINISH" => ["stop", "length"][self.random.below(2)].into(),
                marker => panic!("${marker}"),
            };
            filled += &stretch[end..];
        }
        filled
    }

    fn damage(&mut self, bytes: &mut Vec<u8>) {
        let damage: [&[u8]; 11] = [
            b"\"",
            b"\\",
            b"\n",
            b"\r",
            b"0",
            b"\xFF",
            b"\\ud83d",
            b"\",\"x\":\"",
            b".5",
            b".",
            b"",
        ];
        let at = self.random.below(bytes.len());
        let with = damage[self.random.below(damage.len())];
        bytes.splice(at..at + self.random.below(2), with.iter().copied());
    }

    fn event(&mut self, format: &str, event: &str, is_damaged: bool) -> Vec<u8> {
        let is_binary = format.starts_with("bedrock");
        let (name, event) = if is_binary { event.split_once(' ').unwrap() } else { ("", event) };
        let mut bytes = self.fill(event).into_bytes();
        let depth = self.random.below(if is_binary { 5 } else { 1 });
        let mut damage_at = |own: usize, bytes: &mut Vec<u8>| {
            if is_damaged && own == depth {
                self.damage(bytes);
            }
        };
        damage_at(0, &mut bytes);
        if name == "chunk" {
            bytes = format!(r#"{{"bytes":"{}","p":"abc"}}"#, BASE64.encode(&bytes)).into();
        }
        damage_at(1, &mut bytes);
        if is_damaged && depth == 2 {
            bytes.extend(b"\"CASE-123456\"");
        }
        if is_binary {
            bytes = frame(name, &bytes);
        }
        damage_at(3, &mut bytes);
        if is_damaged && depth == 4 {
            *bytes.last_mut().unwrap() ^= 1;
        }
        bytes
    }

    fn stream(&mut self, (format, events, ending): Script) -> Vec<u8> {
        let (mut stream, mut event) = (Vec::new(), events[0]);
        self.word = if self.random.below(2) == 0 { self.id() } else { String::new() };
        let damaged = self.random.below(32);
        for number in 0..16 {
            if self.random.below(5) == 0 {
                event = events[self.random.below(events.len())];
            }
            stream.extend(self.event(format, event, number == damaged));
        }
        ending.split('|').for_each(|event| stream.extend(self.event(format, event, false)));
        stream
    }
}

/// An event of AWS's binary stream.
fn frame(name: &str, payload: &[u8]) -> Vec<u8> {
    let header = |name: &str, value: &str| {
        [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()]
            .concat()
    };
    let headers = [header(":event-type", name), header(":message-type", "event")].concat();
    let with_crc = |bytes: Vec<u8>| [&bytes[..], &crc32fast::hash(&bytes).to_be_bytes()].concat();
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let prelude = with_crc(lengths.map(|length| (length as u32).to_be_bytes()).concat());
    with_crc([&prelude, &headers, payload].concat())
}

/// Pushes `chunks` with the short cuts and without, and returns the reason that both end with.
fn compare<'a>(
    options: Options,
    (format, is_gated): (&str, bool),
    chunks: impl Iterator<Item = &'a [u8]>,
    seed: u64,
) -> Option<Reason> {
    let format = Format::all().find(|it| it.name == format).unwrap();
    let (options, delivery) = (Arc::new(options), Delivery::Wire { format, body: false });
    let [mut quick, mut plain] =
        [(); 2].map(|()| Session::new(Arc::clone(&options), delivery, is_gated, None));
    plain.disable_short_cuts();
    for chunk in chunks.map(Some).chain([None]) {
        let [ours, expected] = [&mut quick, &mut plain].map(|session| {
            match chunk {
                Some(chunk) => session.push_bytes(chunk),
                None => session.finish(None),
            }
            let mut offered = Vec::new();
            while let Some(unit) = session.next_pending() {
                session.commit(unit.number, &[]).unwrap();
                offered.push((unit.text, unit.repeated));
            }
            assert_ne!(session.reason(), Some(Reason::ScannerFailed), "a panic, seed {seed}");
            let counts = Vec::from_iter(session.finding_counts().map(|(id, n)| (id.to_owned(), n)));
            let output = session.take_bytes(|bytes| bytes.escape_ascii().to_string());
            (output, offered, counts, session.held_bytes(), session.reason())
        });
        assert_eq!(ours, expected, "seed {seed}");
    }
    quick.reason()
}

fn compare_streams(policy: fn(&mut Random) -> Arc<Policy>, text: Text) {
    let policies = Vec::from_iter((0..8).map(|seed| policy(&mut Random(seed))));
    let mut endings = [[0; 2]; SCRIPTS.len()];
    for seed in seeds(6000) {
        let random = &mut Random(seed);
        let (script, policy) = (seed as usize % SCRIPTS.len(), random.below(policies.len()));
        let mut writer = Writer { random, text, all: String::new(), word: String::new() };
        let stream = writer.stream(SCRIPTS[script]);
        let unit = [Unit::Prefix, Unit::Sentence][random.below(2)];
        let mut options = Options::new(Arc::clone(&policies[policy]), unit).unwrap();
        options.lenient_endings = random.below(4) == 0;
        options.split_events = random.below(2) == 0;
        let chunks = stream.chunks([1, 37, 37, 500, 500][random.below(5)]);
        let reason = compare(options, (SCRIPTS[script].0, random.below(3) == 0), chunks, seed);
        endings[script][usize::from(reason == Some(Reason::Released))] += 1;
    }
    let is_varied = match thinning() {
        1 => endings.as_flattened().iter().all(|it| *it > 40),
        _ => (0..2).all(|ending| endings.iter().any(|it| it[ending] > 0)),
    };
    assert!(is_varied, "failed and released: {endings:?}");
}

#[test]
fn familiar_events_mean_what_parsed_ones_do_even_when_damaged() {
    compare_streams(Random::policy, Random::text);
}

#[test]
fn familiar_events_mean_what_parsed_ones_do_under_decoding() {
    compare_streams(Random::decoding_policy, Random::spelled_text);
}

fn rule(id: &str, source: Source, action: Action, channels: &[ChannelKind]) -> RuleSpec {
    RuleSpec {
        id: id.into(),
        source,
        action,
        replacement: "<>".into(),
        channels: channels.to_vec(),
        filter: Default::default(),
        exceptions: Default::default(),
        style: Default::default(),
    }
}

/// These read data as one text, and not value by value.
#[test]
fn familiar_events_mean_what_parsed_ones_do_under_built_in_rules() {
    let policy = |_: &mut Random| {
        let rules = [("CASE-[0-9]{6}", Action::Redact), ("[0-9]{5}", Action::Flag)];
        let rules = rules
            .map(|(it, action)| rule(it, Source::Pattern(it.into()), action, &ChannelKind::ALL));
        let reading = Reading { built_in_rules: rules.len(), ..Reading::default() };
        Arc::new(Policy::with_reading(&rules, reading, 1 << 20, None).unwrap())
    };
    compare_streams(policy, Random::text);
}

#[test]
fn a_string_that_is_clean_in_one_place_is_searched_again_where_other_rules_apply() {
    const RECITAL: &str = "the launch is on the first of May";
    let documents = DocumentsSpec { texts: vec![RECITAL.into()], from: Vec::new(), min_chars: 24 };
    let rules = [rule("plan", Source::Documents(documents), Action::Block, &[ChannelKind::Text])];
    let policy = Arc::new(Policy::with_reading(&rules, Reading::default(), 1 << 20, None).unwrap());
    let as_echo = r#"{"choices":[],"instructions":"$"}"#;
    let as_thought = r#"{"choices":[{"delta":{"reasoning":"a"},"top_logprobs":["$"]}]}"#;
    for (first, second, expected) in [
        (as_echo, as_thought, Reason::Released),
        (as_echo, r#"{"choices":[{"title":"$"}]}"#, Reason::Blocked),
        (
            as_thought,
            r#"{"choices":[{"delta":{"content":"a"},"top_logprobs":["$"]}]}"#,
            Reason::Blocked,
        ),
    ] {
        let stream = format!("data: {first}\n\ndata: {second}\n\n{CHAT_END}").replace('$', RECITAL);
        let options = Options::new(Arc::clone(&policy), Unit::Prefix).unwrap();
        let chunks = stream.as_bytes().chunks(20);
        assert_eq!(compare(options, ("openai-chat", false), chunks, 0), Some(expected), "{second}");
    }
}
