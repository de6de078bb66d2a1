//! Choosing a short, rare piece that every match of a pattern has near its start.
//!
//! Counted repeats make a table's states multiply, and a scout has next to none. The guesses about
//! rarity here decide speed only: a scout that is found too often costs searches that find nothing.

use regex_syntax::hir::ClassUnicode;

use super::expr::Expr;
use super::sets::Sets;

/// How far into a match a scout may start.
const MAX_LEAD: usize = 112;
/// What a scout may spend: 1 on a letter, `WIDE_COST` on a class of characters.
const BUDGET: usize = 16;
const WIDE_COST: usize = 2;
const WIDE_SHARE: f64 = 0.1;
/// A repeat whose count varies by more than this ends a scout.
const MAX_SLACK: u32 = 3;

pub(super) struct Scout {
    pub expr: Expr,
    /// The most symbols from the start of a match to the end of its scout.
    pub reach: usize,
    /// A guess at how often it occurs.
    share: f64,
}

/// The start of an expression, or all of it.
struct Prefix {
    expr: Expr,
    share: f64,
    is_whole: bool,
}

/// `expr` cannot match the empty string.
pub(super) fn choose(expr: &Expr, sets: &Sets) -> Scout {
    let mut items = Vec::new();
    flatten(expr, &mut items);
    let mut best: Option<Scout> = None;
    let mut lead = 0;
    for (position, item) in items.iter().enumerate() {
        let Prefix { expr, share, .. } =
            sequence(items[position..].iter().copied(), sets, &mut { BUDGET });
        let from_here = Scout { reach: expr.max_len().unwrap_or(0), expr, share };
        for scout in [Some(from_here), inside(item, sets)].into_iter().flatten() {
            // A later start must be clearly rarer, as it means searching further back.
            let is_better = best
                .as_ref()
                .is_none_or(|best| scout.share < best.share / 4.0 && best.share > 1e-9);
            if is_better
                && scout.expr.min_len() > 0
                && (lead + scout.reach <= MAX_LEAD + BUDGET || lead == 0)
            {
                best = Some(Scout { reach: lead + scout.reach, ..scout });
            }
        }
        match item.max_len().and_then(|length| length.checked_add(lead)) {
            Some(next) if next <= MAX_LEAD => lead = next,
            _ => break,
        }
    }
    best.unwrap_or_else(|| Scout { expr: first_symbol(expr), reach: 1, share: 1.0 })
}

/// A scout from within one item: one for each alternative, or one for a repeat's first round.
fn inside(item: &Expr, sets: &Sets) -> Option<Scout> {
    match item {
        _ if item.min_len() == 0 => None,
        Expr::Repeat { body, .. } => Some(choose(body, sets)),
        Expr::Either(branches) => {
            let scouts: Vec<Scout> = branches.iter().map(|branch| choose(branch, sets)).collect();
            Some(Scout {
                reach: scouts.iter().map(|scout| scout.reach).max()?,
                share: scouts.iter().map(|scout| scout.share).sum(),
                expr: Expr::Either(scouts.into_iter().map(|scout| scout.expr).collect()),
            })
        }
        _ => None,
    }
}

/// The last resort: any symbol that the expression names.
fn first_symbol(expr: &Expr) -> Expr {
    fn collect(expr: &Expr, symbols: &mut Vec<Expr>) {
        match expr {
            Expr::Set(set) => symbols.push(Expr::Set(*set)),
            Expr::Look(_) => {}
            Expr::Concat(parts) | Expr::Either(parts) => {
                parts.iter().for_each(|part| collect(part, symbols))
            }
            Expr::Repeat { body, .. } | Expr::Value(body) => collect(body, symbols),
        }
    }
    let mut symbols = Vec::new();
    collect(expr, &mut symbols);
    Expr::Either(symbols)
}

fn flatten<'a>(expr: &'a Expr, items: &mut Vec<&'a Expr>) {
    match expr {
        Expr::Concat(parts) => parts.iter().for_each(|part| flatten(part, items)),
        Expr::Value(body) => flatten(body, items),
        item => items.push(item),
    }
}

fn sequence<'a>(items: impl Iterator<Item = &'a Expr>, sets: &Sets, budget: &mut usize) -> Prefix {
    let (mut parts, mut share, mut is_whole) = (Vec::new(), 1.0, true);
    // Optional items cost nothing, so their number is limited too.
    for (count, item) in items.enumerate() {
        if !is_whole || count > 2 * BUDGET {
            is_whole = false;
            break;
        }
        let part = prefix(item, sets, budget);
        (share, is_whole) = (share * part.share, part.is_whole);
        parts.push(part.expr);
    }
    Prefix { expr: Expr::Concat(parts), share, is_whole }
}

fn prefix(expr: &Expr, sets: &Sets, budget: &mut usize) -> Prefix {
    let nothing = || Prefix { expr: Expr::Concat(Vec::new()), share: 1.0, is_whole: false };
    match expr {
        _ if *budget == 0 => nothing(),
        Expr::Look(look) => Prefix { expr: Expr::Look(*look), share: 0.2, is_whole: true },
        Expr::Set(set) => {
            let share = share_of(&sets.classes[*set as usize]);
            *budget = budget.saturating_sub(if share > WIDE_SHARE { WIDE_COST } else { 1 });
            Prefix { expr: Expr::Set(*set), share, is_whole: true }
        }
        Expr::Value(body) => prefix(body, sets, budget),
        Expr::Concat(parts) => sequence(parts.iter(), sets, budget),
        Expr::Either(branches) => {
            let before = std::mem::take(budget);
            let prefixes = Vec::from_iter(branches.iter().map(|branch| {
                let mut own_budget = before;
                let prefix = prefix(branch, sets, &mut own_budget);
                *budget = own_budget.max(*budget);
                prefix
            }));
            Prefix {
                share: prefixes.iter().map(|prefix| prefix.share).sum::<f64>().min(1.0),
                is_whole: prefixes.iter().all(|prefix| prefix.is_whole),
                expr: Expr::Either(prefixes.into_iter().map(|prefix| prefix.expr).collect()),
            }
        }
        // Nested repeats of nothing would cost no budget, however many they are.
        Expr::Repeat { body, .. } if body.min_len() == 0 => nothing(),
        Expr::Repeat { min, max, body, .. } => {
            let required = sequence(std::iter::repeat_n(&**body, *min as usize), sets, budget);
            let slack = max.map(|max| max - min).filter(|slack| *slack <= MAX_SLACK);
            if !required.is_whole || slack == Some(0) {
                return required;
            }
            let optional = slack.map(|_| prefix(body, sets, &mut { *budget }));
            match optional
                .filter(|optional| optional.is_whole && optional.expr.max_len() <= Some(BUDGET / 2))
            {
                Some(optional) => {
                    let rest = Expr::Repeat {
                        min: 0,
                        max: slack,
                        greedy: true,
                        body: Box::new(optional.expr),
                    };
                    Prefix { expr: Expr::Concat(vec![required.expr, rest]), ..required }
                }
                None => Prefix { is_whole: false, ..required },
            }
        }
    }
}

/// A pessimistic share of a text's characters, whether it is prose, numbers or base64.
fn share_of(class: &ClassUnicode) -> f64 {
    let ascii = crate::fold::members(class).take_while(char::is_ascii).map(|c| match c {
        ' ' => 0.15,
        '0'..='9' | '.' | ',' | '\n' => 0.04,
        'a'..='z' => 0.035,
        _ => 0.015,
    });
    let others = crate::fold::members(class).skip_while(char::is_ascii).take(100).count();
    (ascii.sum::<f64>() + 0.003 * others as f64).min(1.0)
}
