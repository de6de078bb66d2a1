//! Inspecting what is all there: a string or a JSON value.

use std::sync::Arc;

use super::audience::{Audience, Target};
use super::edits::{Edits, Merger, Redaction};
use super::inspector::{Inspector, Mode, Work};
use super::shape;
use super::style::Author;
use super::tokens::{Tokens, Weight};
use crate::decoding::Layer;
use crate::json::{self, Document, Json};
use crate::matching::{Finding, Text};
use crate::policy::{Form, Policy, add_joined};
use crate::pseudonym::Vault;
use crate::reason::{Result, contain_panic};
use crate::rule::ChannelKind;

/// A text that has been searched.
pub(super) struct Searched<'a> {
    pub text: &'a str,
    pub form: Form,
    pub audience: Audience<'a>,
    /// What lies before this offset is only context.
    pub from: usize,
    /// Where it is cut into strings.
    pub cuts: &'a [usize],
}

impl<'a> Searched<'a> {
    pub fn prose(text: &'a str, target: Target<'a>) -> Self {
        Self { text, form: Form::Any, audience: Audience::of_text(target), from: 0, cuts: &[] }
    }

    pub fn json(value: Json<'a>, audience: Audience<'a>) -> Self {
        Self { text: value.raw(), form: Form::Json, audience, from: 0, cuts: &[] }
    }
}

/// Each method gives the redacted form of its input, or nothing if that passes as it is. Tokens
/// stay in it, though it is judged as it will be once they are restored.
pub(crate) struct Whole<'a> {
    pub(super) policy: &'a Policy,
    pub(super) inspector: &'a mut Inspector,
    pub(super) kind: ChannelKind,
    pub(super) target: Target<'a>,
    /// The findings are counted where the text first appears.
    is_repeat: bool,
    is_no_echo: bool,
}

impl<'w> Whole<'w> {
    pub fn new(policy: &'w Policy, inspector: &'w mut Inspector, kind: ChannelKind) -> Self {
        Self {
            policy,
            inspector,
            kind,
            target: Target::Unknown,
            is_repeat: false,
            is_no_echo: false,
        }
    }

    pub fn again(self) -> Self {
        Self { is_repeat: true, ..self }
    }

    /// Says whether a string of channel `other` is known not to repeat the request.
    pub fn no_echo(self, is_no_echo: bool) -> Self {
        Self { is_no_echo, ..self }
    }

    pub fn for_target(self, target: Target<'w>) -> Self {
        Self { target, ..self }
    }

    /// Text, read as an answer is.
    pub fn text(&mut self, text: &str) -> Result<Option<String>> {
        Ok(redacted(text, &self.redactions(text)?))
    }

    fn redactions(&mut self, text: &str) -> Result<Vec<Redaction>> {
        let search = |it: &Self, text: &str| it.policy.find(text, it.kind, None);
        self.inspect(&Searched::prose(text, self.target), search)
    }

    /// A string of a document. If it holds JSON, that is also read value by value.
    pub fn string(&mut self, text: &str) -> Result<Option<String>> {
        let searched = Searched::prose(text, self.target);
        Ok(redacted(text, &self.inspect(&searched, Self::find_in_string)?))
    }

    /// The new JSON of each key and scalar in `value` that is redacted.
    pub fn json<'a>(&mut self, value: Json<'a>) -> Result<Vec<(Json<'a>, String)>> {
        self.json_from(value, &Searched::json(value, Audience::of_json(self.target, value)))
    }

    /// The JSON of a string or a number, which has `key` for its context.
    pub fn member(&mut self, key: &str, value: &str) -> Result<Option<String>> {
        let object = format!("{{{}: {value}}}", json::quote(key));
        let document = Document::parse_loosely(&object, usize::MAX)?;
        let (from, audience) = (object.len() - 1 - value.len(), Audience::of_text(self.target));
        let searched = Searched { from, ..Searched::json(document.root(), audience) };
        Ok(self.json_from(document.root(), &searched)?.pop().map(|(_, json)| json))
    }

    fn json_from<'a>(
        &mut self,
        value: Json<'a>,
        searched: &Searched,
    ) -> Result<Vec<(Json<'a>, String)>> {
        let search = |it: &Self, text: &str| match std::ptr::eq(text, value.raw()) {
            true => it.policy.find_in_json(value, it.kind),
            false => {
                it.policy.find_in_json(Document::parse_loosely(text, usize::MAX)?.root(), it.kind)
            }
        };
        let edits = shape::whole(value.raw(), Form::Json, &self.inspect(searched, search)?);
        let redact = |leaf: Json<'a>| {
            let (start, mut json) = (leaf.span().start - value.span().start, String::new());
            let is_leaf = !leaf.is_object() && !leaf.is_array();
            (is_leaf && edits.touch(start..start + leaf.raw().len())).then(|| {
                edits.render(start, leaf.raw(), &mut json);
                (leaf, json)
            })
        };
        Ok(value.subtree().take_while(|_| !edits.is_empty()).filter_map(redact).collect())
    }

    pub(super) fn find_in_string(&self, text: &str) -> Result<Vec<Finding>> {
        let mut found = self.policy.find(text, self.kind, None)?;
        if self.is_no_echo {
            found.extend(self.policy.find_recitals(text)?);
        }
        if self.policy.reads_values_apart()
            && let Some(document) = json::as_document(text)
        {
            let in_values = self.policy.find_in_json(document.root(), self.kind)?.into_iter();
            let mut all =
                Vec::from_iter(in_values.map(|it| it.moved_by(document.root().span().start)));
            add_joined(&mut all, found);
            return Ok(all);
        }
        Ok(found)
    }

    /// Counts what `search` finds, and blocks, or merges it into redactions.
    pub(super) fn inspect(
        &mut self,
        searched: &Searched,
        search: impl Fn(&Self, &str) -> Result<Vec<Finding>>,
    ) -> Result<Vec<Redaction>> {
        let Searched { text, form, ref audience, from, .. } = *searched;
        let (mut found, mut known) = match &self.inspector.mode {
            // A provider has signed its reasoning as it is.
            Mode::Making(making) if self.kind != ChannelKind::Reasoning => {
                let found = if making.skips_rules { Vec::new() } else { search(self, text)? };
                (found, making.find_known(self.policy, text, form)?)
            }
            _ => (search(self, text)?, Vec::new()),
        };
        let may_restore = self.inspector.is_restoring() && !matches!(self.target, Target::Unknown);
        if found.is_empty() && known.is_empty() && !may_restore {
            return Ok(Vec::new());
        }
        let (tokens, source) = (self.tokens(searched)?, Text::whole(text));
        for list in [&mut found, &mut known] {
            list.retain(|it| it.end > from && !tokens.make_up(it, source, |_| true));
        }
        audience.drop_spared(self.policy, &mut found);
        self.inspector.charge_restored(tokens.restored_bytes())?;
        if tokens.restored_bytes() > 0 && self.policy.judges_restored_text() {
            let mut restored = Layer::default();
            tokens.restore(source, text.len(), &mut restored);
            let in_restored = search(self, restored.text().from(0))?;
            found.retain(|it| !self.policy.rule(it.rule).judges_restored_text());
            found.extend(self.weigh(in_restored, &tokens, &restored, source, audience)?);
            found.retain(|it| it.end > from);
        }
        if let Mode::Listing(listed) = &mut self.inspector.mode {
            listed.extend(found.drain(..).map(|it| (it.rule, text[it.start..it.end].to_owned())));
        }
        self.judge(searched, found, &known)
    }

    fn tokens(&self, Searched { text, form, audience, .. }: &Searched) -> Result<Tokens> {
        let all =
            |vault| Tokens::all(vault, text, *form, audience, self.inspector.room_to_restore());
        match &self.inspector.mode {
            Mode::Making(making) => Tokens::all(&making.vault.contents(), text, *form, audience, 0),
            Mode::Restoring(..) => all(self.inspector.vault_contents()),
            Mode::Plain | Mode::Listing(_) => Ok(Tokens::default()),
        }
    }

    /// Of the findings in a `restored` text, those that count in full, by offsets into its `source`.
    pub(super) fn weigh(
        &mut self,
        found: Vec<Finding>,
        tokens: &Tokens,
        restored: &Layer,
        source: Text,
        audience: &Audience,
    ) -> Result<Vec<Finding>> {
        let (mut full, mut members) = (Vec::new(), Vec::new());
        for mut finding in found {
            match tokens.weigh(&mut finding, restored, source, self.policy) {
                Weight::Full => full.push(finding),
                Weight::Member => members.push(finding),
                Weight::None => {}
            }
        }
        [&mut full, &mut members].into_iter().for_each(|it| audience.drop_spared(self.policy, it));
        for member in members {
            let counted = self.inspector.tally.count(self.policy, member.rule, self.kind);
            self.inspector.block_if(counted.is_err())?;
        }
        Ok(full)
    }

    fn judge(
        &mut self,
        searched: &Searched,
        found: Vec<Finding>,
        known: &[Finding],
    ) -> Result<Vec<Redaction>> {
        debug_assert!(self.inspector.found.is_empty());
        let (policy, mut merger, mut groups) = (self.policy, Merger::default(), Vec::new());
        self.inspector.found = found;
        let copied = 0..if self.is_repeat { usize::MAX } else { 0 };
        self.inspector.judge(
            policy,
            (self.kind, Text::whole(searched.text)),
            &copied,
            &mut merger,
        )?;
        known.iter().for_each(|it| merger.add(it.start..it.end, Author::Known(it.rule)));
        merger.settle(usize::MAX, |group| groups.push(group));

        let making = if let Mode::Making(it) = &self.inspector.mode { Some(it) } else { None };
        if making.is_none() && groups.iter().all(|group| group.mask(policy).is_none()) {
            return Ok(groups.iter().map(|group| group.labelled(policy)).collect());
        }
        let (groups, mut all) = (groups.into_iter().map(|it| (it.range.clone(), it)), Vec::new());
        shape::visit(searched.text, searched.form, groups, |group, shaper| {
            let token = making.map_or(Ok(None), |it| it.token(&group, policy, shaper))?;
            match token.or_else(|| group.masked(policy, shaper)) {
                Some(styled) => all.extend(styled.written_once(searched.cuts)),
                None => all.push(group.labelled(policy)),
            }
            Ok(())
        })?;
        Ok(all)
    }
}

/// `text` with ordered, disjoint `redactions` made, if there are any.
pub(crate) fn redacted(text: &str, redactions: &[Redaction]) -> Option<String> {
    (!redactions.is_empty()).then(|| shape::whole(text, Form::Any, redactions).applied_to(text))
}

impl Policy {
    /// The approved form of a whole text, or nothing if that is the text itself.
    pub fn redact(&self, text: &str, kind: ChannelKind) -> Result<Option<String>> {
        contain_panic(|| Whole::new(self, &mut Inspector::default(), kind).text(text))
    }

    /// As `redact`, for a user's text whose values go into the `vault`.
    pub fn redact_into(
        &self,
        text: &str,
        kind: ChannelKind,
        vault: Arc<Vault>,
    ) -> Result<Option<String>> {
        let inspector = &mut Inspector::new(Mode::making(vault));
        contain_panic(|| {
            let first = Whole::new(self, inspector, kind).text(text)?;
            let Mode::Making(making) = &mut inspector.mode else { return Ok(first) };
            if making.learn()? { Whole::new(self, inspector, kind).text(text) } else { Ok(first) }
        })
    }

    /// As `redact`, for an answer whose tokens become the `vault`'s values.
    pub fn restore(
        self: &Arc<Self>,
        text: &str,
        kind: ChannelKind,
        vault: Arc<Vault>,
    ) -> Result<Option<String>> {
        let inspector = &mut Inspector::new(Mode::restoring(vault, self));
        let target = if kind == ChannelKind::Text { Target::Reader } else { Target::Unknown };
        contain_panic(|| {
            let redactions =
                Whole::new(self, inspector, kind).for_target(target).redactions(text)?;
            let mut edits = shape::whole(text, Form::Any, &redactions);
            add_values(&Searched::prose(text, target), inspector, &mut edits);
            Ok((!edits.is_empty()).then(|| edits.applied_to(text)))
        })
    }
}

/// Adds to the `edits` of a text that has passed the values of the tokens that they leave.
pub(super) fn add_values(
    Searched { text, form, audience, .. }: &Searched,
    inspector: &Inspector,
    edits: &mut Edits,
) {
    // Their size was checked with the text.
    let tokens = Tokens::all(inspector.vault_contents(), text, *form, audience, usize::MAX);
    tokens.unwrap_or_default().add_values(0..text.len(), edits);
}

impl Work<'_> {
    pub fn whole(&mut self) -> Whole<'_> {
        Whole::new(self.policy, self.inspector, self.kind).for_target(self.addressee.target())
    }
}
