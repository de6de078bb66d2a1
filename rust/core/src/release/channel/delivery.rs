//! The form in which an approved unit leaves: with its edits made, and its tokens restored.

use std::ops::Range;

use super::{Channel, Shared, Version};
use crate::json::Document;
use crate::release::approval::{Cleared, Offer};
use crate::release::audience::Audience;
use crate::release::edits::Edits;
use crate::release::inspector::Inspector;
use crate::release::output::Item;
use crate::release::unit::UnitKind;
use crate::release::whole::{Searched, add_values};

impl Channel {
    /// Approves a unit, and writes it to a text output. On the wire, its events may now leave.
    #[inline(always)]
    pub(in crate::release) fn deliver(&mut self, unit: Cleared, shared: &mut Shared) {
        let unit = self.progress.approve(unit);
        if self.restored.is_some() {
            self.restore(unit, shared);
        }
        // Events and their echoes need the edits later; a text output does not.
        let Some(output) = shared.output else { return };
        if !self.edits.is_empty() {
            self.edits.discard_before(unit.start);
        }
        match (&mut output.items, unit.cut.kind) {
            _ if !self.is_delivered => return,
            (None, UnitKind::ToolCall) | (Some(_), UnitKind::Punctuation) => return,
            (None, _) => self.render(unit.start..unit.cut.end, Version::Outgoing, &mut output.text),
            (Some(items), _) => self.itemize(unit, items),
        }
        if let Some(copy) = &mut output.unrestored {
            self.copy(unit, output.items.is_some(), copy);
        }
    }

    /// Gives an approved unit its outgoing edits.
    #[inline(never)]
    fn restore(&mut self, unit: Offer, Shared { inspector, output, .. }: &mut Shared) {
        let Some(mut restored) = self.restored.take() else { return };
        if output.is_some() && !restored.is_empty() {
            restored.discard_before(unit.start);
        }
        if !self.edits.is_empty() || self.cutter.tokens().is_none_or(|it| it.reach_past(unit.start))
        {
            self.add_outgoing_edits(unit, inspector, &mut restored);
            inspector.edited |= !restored.is_empty();
        }
        self.restored = Some(restored);
    }

    fn add_outgoing_edits(&self, unit: Offer, inspector: &Inspector, restored: &mut Edits) {
        let whole = self.cutter.tokens().is_none().then(|| self.restored_whole(unit, inspector));
        match whole.flatten() {
            Some(text) => restored.push(unit.content(), text),
            None => {
                for edit in
                    self.edits.touching(unit.content()).filter(|it| it.range.end <= unit.cut.end)
                {
                    restored.push(edit.range.clone(), edit.replacement.clone());
                }
                self.cutter.tokens().inspect(|it| it.add_values(unit.content(), restored));
            }
        }
    }

    /// A unit whose values are redacted whole, with their tokens restored, if it has any to restore.
    fn restored_whole(&self, unit: Offer, inspector: &Inspector) -> Option<String> {
        let text = self.content(unit, Version::Unrestored);
        let target = self.addressee.target();
        let document = self.is_json(unit).then(|| Document::parse(text.trim_ascii_start()));
        let mut edits = Edits::default();
        // What is not the JSON that it should be has no place for a value.
        let document = document.transpose().ok()?;
        let searched = match document.as_ref().map(Document::root) {
            Some(root) => Searched::json(root, Audience::of_json(target, root)),
            None => Searched::prose(&text, target),
        };
        add_values(&searched, inspector, &mut edits);
        (!edits.is_empty())
            .then(|| text.replacen(searched.text, &edits.applied_to(searched.text), 1))
    }

    /// Appends `range` with its edits made.
    #[inline(always)]
    fn render(&self, range: Range<usize>, version: Version, output: &mut String) {
        let (start, text, edits) =
            (range.start, self.window.view().slice(range), self.edits(version));
        if edits.is_empty() { output.push_str(text) } else { edits.render(start, text, output) }
    }

    #[cold]
    fn itemize(&self, unit: Offer, items: &mut Vec<Item>) {
        let text = self.content(unit, Version::Outgoing);
        items.push(Item { kind: unit.cut.kind, name: self.addressee.tool.clone(), text });
    }

    /// Items come without punctuation, so their records are kept as JSON Lines.
    #[cold]
    fn copy(&self, unit: Offer, is_item: bool, copy: &mut String) {
        match (unit.cut.kind, is_item) {
            (UnitKind::ToolCall, _) => {}
            (UnitKind::Record, true) => {
                copy.extend([&*self.content(unit, Version::Unrestored), "\n"])
            }
            _ => self.render(unit.start..unit.cut.end, Version::Unrestored, copy),
        }
    }

    pub(super) fn content(&self, unit: Offer, version: Version) -> String {
        let mut text = String::new();
        self.render(unit.content(), version, &mut text);
        text
    }
}
