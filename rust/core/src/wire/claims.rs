//! The words in which a format says which fields of an event are what.
//!
//! Whatever a format does not claim is inspected as a whole string, so forgetting a field costs a
//! little precision and never lets text pass unseen.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::json::{Json, NodeId, ROOT};
use crate::reason::{Reason, Result, require};
use crate::release::{Finish, FinishKind, Purpose};
use crate::rule::ChannelKind;

/// In an unknown list, the items after these are inspected whole and are not channels.
const MAX_JOINED_ITEMS: usize = 8;

/// Names a channel, a part of one, or a tool call.
pub(super) type Key = u64;

#[inline]
pub(super) fn key(name: impl Hash) -> Key {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    hasher.finish()
}

/// A field whose pieces a client joins.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub kind: ChannelKind,
    pub purpose: Purpose,
    pub name: Key,
}

impl Field {
    pub const ANSWER: Self = Self::new(ChannelKind::Text, Purpose::Answer, 0);
    pub const REFUSAL: Self = Self::new(ChannelKind::Text, Purpose::Prose, 1);
    pub const TRANSCRIPT: Self = Self::new(ChannelKind::Text, Purpose::Prose, 2);
    pub const REASONING: Self = Self::new(ChannelKind::Reasoning, Purpose::Prose, 3);
    pub const REASONING_SUMMARY: Self = Self::new(ChannelKind::Reasoning, Purpose::Prose, 4);
    /// The current tool call's JSON: in a string, or as a value of the event.
    pub const ARGUMENTS: Self = Self::new(ChannelKind::Tool, Purpose::Arguments, 5);
    pub const TOOL_TEXT: Self = Self::new(ChannelKind::Tool, Purpose::ToolText, 6);
    pub const OTHER: Self = Self::new(ChannelKind::Other, Purpose::Prose, 7);
    /// Text that is for the reader, but is not the model's answer.
    pub const RESULT: Self = Self::new(ChannelKind::Text, Purpose::Prose, 8);
    /// The same as a JSON value of the event.
    pub const STRUCTURED_RESULT: Self = Self::new(ChannelKind::Text, Purpose::Data, 9);

    const fn new(kind: ChannelKind, purpose: Purpose, name: Key) -> Self {
        Self { kind, purpose, name }
    }

    /// Another channel of the same sort.
    #[inline]
    pub fn named(self, name: impl Hash) -> Self {
        Self { name: key((self.name, name)), ..self }
    }

    pub fn is_tool_call(self) -> bool {
        self.purpose.is_tool_call()
    }
}

/// How a string relates to the text before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Novelty {
    /// The next piece.
    New,
    /// The next piece, which may be a copy of another piece in this event.
    Copy,
    /// What a part begins with. If the part has begun, it is an echo.
    Opening,
    /// All of one part so far. If the part had no pieces, it is new.
    Echo,
    /// An echo in a closing summary of the whole response.
    Summary,
    /// An echo in a list of the conversation's messages, which has earlier ones too.
    Snapshot,
}

/// How logprobs, or anything else that spells the text again, relate to their event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    OfOwnPiece,
    /// What the model did not choose for the event's own piece.
    Alternatives,
    OfEarlierText,
}

/// What a format keeps from one event to the next. An event that repeats the one before but for its
/// text is not read, so it must change nothing here.
#[derive(Clone, Copy, Default)]
pub(super) struct Memo {
    /// The stream has shown the start of a text, and so does not resume in the middle of one.
    pub has_opening: bool,
    /// A text message has started and not ended.
    pub is_in_message: bool,
    /// The stream is in a dialect that is complete only with its own last event.
    pub needs_terminal: bool,
    /// The current message, step or block.
    pub part: Key,
    pub call: Key,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CallEnd {
    Numbered,
    /// The call has no index, so its key serves the next one.
    Unnumbered,
    /// Its block stops, as it also does when the model is cut short.
    OfBlock,
}

#[derive(Clone, Copy)]
pub(super) struct TextClaim<'a> {
    pub node: Json<'a>,
    pub field: Field,
    pub part: Key,
    pub novelty: Novelty,
}

/// Where a value belongs in a call's arguments.
pub(super) struct ArgumentPath {
    /// Its last step, which is the value's context.
    pub key: String,
    /// Its steps, but for positions in lists.
    pub keys: Vec<String>,
}

impl ArgumentPath {
    fn of(json_path: &str) -> Self {
        let steps = || json_path.split(['.', '[', ']', '\'', '"']).filter(|step| !step.is_empty());
        let is_key = |step: &&str| *step != "$" && !step.bytes().all(|byte| byte.is_ascii_digit());
        let keys = steps().filter(is_key).map(String::from).collect();
        Self { key: steps().next_back().unwrap_or_default().into(), keys }
    }
}

pub(super) enum Claim<'a> {
    /// The claims after this are about this choice.
    Choice(u32),
    Text(TextClaim<'a>),
    /// `node` goes if the call is dropped, and the claims after this are about this call.
    Call {
        key: Key,
        node: NodeId,
        opens: bool,
        id: Option<Key>,
    },
    CallName(Json<'a>),
    /// The `field` of the current call is the value at this path.
    Key(Field, ArgumentPath),
    /// A number of the current call. As a string it belongs under `holder`.
    Number {
        path: ArgumentPath,
        node: Json<'a>,
        holder: &'static str,
    },
    /// A string or a number that is the value of this key, though it stands elsewhere.
    Member(String, Json<'a>),
    /// A string that the user has written, in a list of the conversation's messages.
    UsersOwn(Json<'a>),
    EndCall(CallEnd),
    Tokens(Json<'a>, Spelling),
    Quote(NodeId),
    Checkpoint(NodeId),
    /// The client is invited to ask for the rest, with a token of this event or of a checkpoint.
    Resumable {
        has_token: bool,
    },
    RequestId(Json<'a>),
    /// The next part is a text of its own. With two strings, only if a finding is at their edge.
    Divide(Option<[Json<'a>; 2]>),
    BreakOff,
    /// The current choice's texts are whole, whatever the ending says.
    CloseTexts,
    Remove(NodeId),
    NonText,
    Finish(Finish),
    MayFinishOnce,
    Pause(Finish),
    PauseAfterCalls,
    Terminal,
    Error,
}

/// What becomes of a node when the rest of an event is inspected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Unclaimed,
    Skipped,
    /// Skipped, and its value means nothing, even if the format has read it.
    Padding,
    /// Unclaimed, and known to have the model's words.
    Quote,
    /// Keys and numbers are inspected too, and nothing is exempt.
    FreeForm(ChannelKind),
}

pub(super) struct Claims<'a> {
    /// The event's name in its framing.
    pub name: &'a str,
    /// Whether this is a whole response and not an event of a stream.
    pub is_body: bool,
    /// Whether an event of this format has been recognised before.
    pub has_started: bool,
    pub memo: Memo,
    pub all: Vec<Claim<'a>>,
    pub marks: Vec<Mark>,
}

impl<'a> Claims<'a> {
    pub fn new(name: &'a str, is_body: bool, has_started: bool, memo: Memo, nodes: usize) -> Self {
        let (all, marks) = (Vec::with_capacity(4), vec![Mark::Unclaimed; nodes]);
        Self { name, is_body, has_started, memo, all, marks }
    }

    fn mark(&mut self, node: Json, mark: Mark) {
        if let Some(slot) = self.marks.get_mut(node.id as usize) {
            *slot = mark;
        }
    }

    /// An empty or missing value has nothing to claim.
    fn claim(&mut self, node: Json, claim: impl FnOnce() -> Claim<'a>) {
        if node.is_truthy() {
            self.mark(node, Mark::Skipped);
            self.all.push(claim());
        }
    }

    /// Until this is called, claims are about choice 0.
    pub fn choice(&mut self, number: u32) {
        self.all.push(Claim::Choice(number));
    }

    /// The next piece of a channel that has one part.
    pub fn text(&mut self, node: Json<'a>, field: Field) -> Result<()> {
        self.piece(node, field, (), Novelty::New)
    }

    /// Text of one part of a channel, such as a content block.
    #[inline]
    pub fn piece(
        &mut self,
        node: Json<'a>,
        field: Field,
        part: impl Hash,
        novelty: Novelty,
    ) -> Result<()> {
        if node.exists() { self.present_piece(node, field, part, novelty) } else { Ok(()) }
    }

    #[inline(never)]
    fn present_piece(
        &mut self,
        node: Json<'a>,
        field: Field,
        part: impl Hash,
        novelty: Novelty,
    ) -> Result<()> {
        let is_inline = matches!(field.purpose, Purpose::Arguments | Purpose::Data)
            && (node.is_object() || node.is_array());
        require(node.is_string() || is_inline, Reason::InvalidEvent)?;
        self.claim(node, || Claim::Text(TextClaim { node, field, part: key(part), novelty }));
        Ok(())
    }

    /// Makes a channel of each string in `delta` that is neither claimed nor under a `known` key.
    pub fn unknown_fields(&mut self, delta: Json<'a>, known: &[&str], field: Field) -> Result<()> {
        if self.marks.get(delta.id as usize) != Some(&Mark::Unclaimed) {
            return Ok(());
        }
        if delta.is_string() {
            return self.text(delta, field);
        }
        for (name, value) in delta.members().filter(|(_, value)| value.is_truthy()) {
            let name = name.text();
            if self.marks[value.id as usize] == Mark::Unclaimed && !known.contains(&&*name) {
                self.unknown_fields(value, &["type"], field.named(name))?;
            }
        }
        // Joining a list's items would hide the word boundaries between them.
        let mut items = delta.items().take(MAX_JOINED_ITEMS).enumerate();
        items.try_for_each(|(at, item)| self.unknown_fields(item, &["type"], field.named(at)))
    }

    /// `node` belongs to a tool call, which starts here if it is new.
    pub fn call(&mut self, name: impl Hash, node: Json) {
        self.all.push(Claim::Call { key: key(name), node: node.id, opens: true, id: None });
    }

    /// As `call`, where another `id` may start another call under the same name.
    pub fn call_with_id(&mut self, name: impl Hash, node: Json, id: Json) {
        let id = id.is_truthy().then(|| key(id.raw()));
        self.all.push(Claim::Call { key: key(name), node: node.id, opens: true, id });
    }

    /// The whole event belongs to a tool call, if there is one of this name.
    pub fn within_call(&mut self, name: impl Hash) {
        self.all.push(Claim::Call { key: key(name), node: ROOT, opens: false, id: None });
    }

    /// `node` repeats a tool call, if there is one of this name.
    pub fn about_call(&mut self, name: impl Hash, node: Json) {
        self.all.push(Claim::Call { key: key(name), node: node.id, opens: false, id: None });
    }

    pub fn call_name(&mut self, node: Json<'a>) {
        self.free_form(node, ChannelKind::Tool);
        if node.is_truthy() {
            self.all.push(Claim::CallName(node));
        }
    }

    /// A piece of one string, or one number, of a call's arguments. `part` has it under the second
    /// or the third of these names, and the path to it under the first.
    pub fn argument(
        &mut self,
        part: Json<'a>,
        [path, holder, number]: [&'static str; 3],
    ) -> Result<()> {
        let [path, string, number] = [path, holder, number].map(|name| part.get(name));
        self.free_form(path, ChannelKind::Tool);
        let path = path.text();
        let field = Field::TOOL_TEXT.named(&path);
        if string.is_truthy() {
            self.all.push(Claim::Key(field, ArgumentPath::of(&path)));
        }
        self.claim(number, || Claim::Number {
            path: ArgumentPath::of(&path),
            node: number,
            holder,
        });
        self.text(string, field)
    }

    pub fn users_own(&mut self, node: Json<'a>) {
        self.claim(node, || Claim::UsersOwn(node));
    }

    pub fn end_call(&mut self) {
        self.all.push(Claim::EndCall(CallEnd::Numbered));
    }

    /// The whole event stops a block, which may be a tool call.
    pub fn stop_block(&mut self, name: impl Hash) {
        self.within_call(name);
        self.all.push(Claim::EndCall(CallEnd::OfBlock));
    }

    /// Ends a call that has no index, so that its name serves the next one.
    pub fn end_unnumbered_call(&mut self) {
        self.all.push(Claim::EndCall(CallEnd::Unnumbered));
    }

    /// Logprobs or token ids of this event's own piece.
    pub fn tokens(&mut self, node: Json<'a>) {
        self.claim(node, || Claim::Tokens(node, Spelling::OfOwnPiece));
    }

    /// The tokens that the model did not choose for this event's own piece.
    pub fn alternatives(&mut self, node: Json<'a>) {
        self.claim(node, || Claim::Tokens(node, Spelling::Alternatives));
    }

    /// Words or tokens that may be of this event's piece, of the next one or of any earlier one.
    pub fn loose_tokens(&mut self, node: Json<'a>) {
        self.tokens(node);
        self.summary_tokens(node);
    }

    /// Logprobs or token ids of earlier text.
    pub fn summary_tokens(&mut self, node: Json<'a>) {
        self.claim(node, || Claim::Tokens(node, Spelling::OfEarlierText));
    }

    /// An excerpt of the model's text, from anywhere in it. It is emptied if anything was edited.
    pub fn quote(&mut self, node: Json) {
        if node.is_string() && node.is_truthy() {
            self.all.push(Claim::Quote(node.id));
            if let mark @ Mark::Unclaimed = &mut self.marks[node.id as usize] {
                *mark = Mark::Quote;
            }
        }
    }

    /// A token with which a client resumes from here if the stream breaks.
    pub fn checkpoint(&mut self, node: Json) {
        if node.is_string() {
            self.claim(node, || Claim::Checkpoint(node.id));
        }
    }

    /// The response stops short, and an SDK asks for the rest with `token` or the last checkpoint.
    pub fn resumable(&mut self, token: Json) {
        self.opaque(token);
        self.all.push(Claim::Resumable { has_token: token.is_truthy() });
    }

    /// The id of the request that the event answers.
    pub fn request_id(&mut self, node: Json<'a>) {
        self.all.push(Claim::RequestId(node));
    }

    /// What follows is another answer or another item of a list, and does not continue this text.
    pub fn divide(&mut self) {
        self.all.push(Claim::Divide(None));
    }

    /// The same between two whole blocks, if one has a finding at their edge, which the other could spoil.
    pub fn divide_at_findings(&mut self, blocks: [Json<'a>; 2]) {
        self.all.push(Claim::Divide(Some(blocks)));
    }

    /// A finding that is complete here does not grow into what follows, as at a tool call.
    pub fn break_off(&mut self) {
        self.all.push(Claim::BreakOff);
    }

    /// The current choice's texts have come whole.
    pub fn close_texts(&mut self) {
        self.all.push(Claim::CloseTexts);
    }

    /// A member that never leaves.
    pub fn remove(&mut self, node: Json) {
        self.claim(node, || Claim::Remove(node.id));
    }

    /// Inline audio or images. Only their data is exempt, and not a name or a link beside it.
    pub fn non_text(&mut self, node: Json) {
        if !node.is_truthy() {
            return;
        }
        self.all.push(Claim::NonText);
        node.items().chain([node]).for_each(|data| self.opaque(data));
        for (name, value) in node.subtree().flat_map(Json::members) {
            if name.is("data") || name.is("bytes") || value.raw().starts_with("\"data:") {
                self.opaque(value);
            }
        }
    }

    /// Data whose keys and numbers are text as well.
    pub fn free_form(&mut self, node: Json, kind: ChannelKind) {
        self.mark(node, Mark::FreeForm(kind));
    }

    /// Data that is the value of `key`, which the event names in another place.
    pub fn member(&mut self, key: &str, node: Json<'a>) {
        self.free_form(node, ChannelKind::Other);
        if node.is_string() || node.is_number() {
            self.claim(node, || Claim::Member(key.into(), node));
        }
    }

    /// Ciphertext or a signature under a key that elsewhere holds text.
    pub fn opaque(&mut self, node: Json) {
        if node.is_string() {
            self.mark(node, Mark::Skipped);
        }
    }

    /// Filler or a counter, which changes from event to event and means nothing to the gate.
    pub fn padding(&mut self, node: Json) {
        if node.is_string() || node.is_number() {
            self.mark(node, Mark::Padding);
        }
    }

    /// The current choice's finish reason, if `node` holds one.
    pub fn finish(&mut self, node: Json, known: &[(FinishKind, &'static str)]) {
        if node.is_truthy() {
            self.finish_as(Finish::among(known, &node.text()).unwrap_or(Finish::UNKNOWN));
        }
    }

    pub fn finish_as(&mut self, finish: Finish) {
        self.all.push(Claim::Finish(finish));
    }

    /// The finish reason of choice 0 may be that of any choice, and the only one.
    pub fn may_finish_once(&mut self) {
        self.all.push(Claim::MayFinishOnce);
    }

    /// The current choice has finished so, unless it writes on.
    pub fn pause(&mut self, finish: Finish) {
        self.all.push(Claim::Pause(finish));
    }

    /// Each choice that last wrote whole tool calls has finished, unless it writes on.
    pub fn pause_after_calls(&mut self) {
        self.all.push(Claim::PauseAfterCalls);
    }

    /// The format's completion signal.
    pub fn terminal(&mut self) {
        self.all.push(Claim::Terminal);
    }

    /// The provider reports that the response has failed.
    pub fn error(&mut self) {
        self.all.push(Claim::Error);
    }
}

/// The items of a list that may be missing, with their positions. Each must be an object.
pub(super) fn objects(list: Json<'_>) -> Result<impl Iterator<Item = (u32, Json<'_>)>> {
    let is_valid = !list.exists() || list.is_array() && list.items().all(Json::is_object);
    require(is_valid, Reason::InvalidEvent)?;
    Ok((0..).zip(list.items()))
}

/// A value that must be an object if it is there.
pub(super) fn object(node: Json<'_>) -> Result<Json<'_>> {
    require(!node.exists() || node.is_object(), Reason::InvalidEvent).map(|()| node)
}

/// An index, or `default` where there is none.
pub(super) fn index(node: Json, default: u32) -> Result<u32> {
    if node.exists() { node.raw().parse().map_err(|_| Reason::InvalidEvent) } else { Ok(default) }
}

/// Fails unless the event has the shape of this format.
pub(super) fn recognised(has_shape: bool) -> Result<()> {
    require(has_shape, Reason::InvalidEvent)
}
