//! A rule as a plain pattern that matches wherever the rule does, for another engine to look for.

use std::fmt::Write;

use super::expr::Expr;
use super::sets::Sets;

/// Larger counts and classes make other engines slow to compile, and rarely rule anything out.
const MAX_COUNT: u32 = 16;
const MAX_WIDE_RANGES: usize = 8;

/// The result has no assertions and no flags, and is for folded text without invisible characters.
pub fn nominator_pattern(source: &str) -> Option<String> {
    let (mut sets, mut nominator) = (Sets::default(), String::new());
    let mut expr = Expr::new(&crate::rule::syntax::parse(source).ok()?, &mut sets).ok()?;
    expr.strip_lead_in(&mut Vec::new());
    pattern(&expr, &sets, &mut nominator);
    Some(nominator)
}

fn pattern(expr: &Expr, sets: &Sets, output: &mut String) {
    match expr {
        Expr::Either(parts) => {
            for (position, part) in parts.iter().enumerate() {
                output.push_str(if position == 0 { "(?:" } else { "|" });
                pattern(part, sets, output);
            }
            output.push(')');
        }
        Expr::Repeat { body, .. } if body.max_len() == Some(0) => {}
        Expr::Repeat { min, max, body, .. } => {
            output.push_str("(?:");
            pattern(body, sets, output);
            let max = max.filter(|max| *max <= MAX_COUNT).map(|max| max.to_string());
            _ = write!(output, "){{{},{}}}", min.min(&MAX_COUNT), max.unwrap_or_default());
        }
        Expr::Set(set) => {
            let mut ranges =
                Vec::from_iter(sets.classes[*set as usize].iter().map(|r| (r.start(), r.end())));
            let ascii = ranges.partition_point(|(_, last)| last.is_ascii());
            if ranges.len() - ascii > MAX_WIDE_RANGES || ranges.is_empty() {
                let first = ranges.get(ascii).map_or('\u{80}', |(first, _)| *first);
                ranges.splice(ascii.., [(first, char::MAX)]);
            }
            output.push('[');
            for (first, last) in ranges {
                _ = write!(output, "\\x{{{:X}}}-\\x{{{:X}}}", first as u32, last as u32);
            }
            output.push(']');
        }
        _ => expr.parts().iter().for_each(|part| pattern(part, sets, output)),
    }
}
