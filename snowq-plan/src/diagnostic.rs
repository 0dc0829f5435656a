//! What is wrong with a query, as data that a macro, a terminal or a JSON reader can place.

use std::fmt;

/// A place in a query. It is a key into a list that whoever made the definition keeps: of spans,
/// of byte ranges or of JSON paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location(pub usize);

/// One mistake in a query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The offending token.
    pub location: Location,
    /// What is wrong, in one line.
    pub message: String,
    /// How to fix it, in one line.
    pub hint: Option<String>,
}

impl Diagnostic {
    /// A mistake with no hint.
    pub fn new(location: Location, message: impl Into<String>) -> Self {
        Diagnostic { location, message: message.into(), hint: None }
    }

    /// The same mistake, with its fix.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Diagnostic { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn too_deep(location: Location) -> Self {
        let limit = crate::definition::MAX_DEPTH;
        Diagnostic::new(location, format!("this expression is more than {limit} levels deep"))
            .hint("compute part of it in a `derive` step")
    }

    pub(crate) fn too_large(location: Location) -> Self {
        let limit = crate::definition::MAX_SIZE;
        Diagnostic::new(location, format!("the query expands to more than {limit} operations"))
            .hint("compute a value that is used many times in a `derive` step")
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl std::error::Error for Diagnostic {}

/// A name as a message shows it: as a query would spell it, with control characters escaped.
pub(crate) fn quoted(name: &str) -> String {
    let is_word = name.chars().all(|c| c == '_' || c.is_alphanumeric());
    if is_word && name.starts_with(|c: char| !c.is_numeric()) {
        format!("`{name}`")
    } else {
        format!("`col({name:?})`")
    }
}

/// A hint for an unknown name: the nearest of the `known` ones, or else a list of those `things`.
pub(crate) fn suggest<'a>(
    unknown: &str,
    things: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    const MOST_LISTED: usize = 16;
    let known = Vec::from_iter(known);
    match nearest(unknown, known.iter().copied()) {
        Some(name) => format!("did you mean {}?", quoted(name)),
        None if known.is_empty() => format!("there are no {things} here"),
        None => {
            let listed = Vec::from_iter(known.iter().take(MOST_LISTED).map(|name| quoted(name)));
            let more = match known.len() - listed.len() {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            format!("the {things} are {}{more}", listed.join(", "))
        }
    }
}

/// The one of the `known` names that `unknown` is likely to be a slip for.
pub(crate) fn nearest<'a>(unknown: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    // An edit distance takes quadratic time, so it sees only the start of a very long name.
    let folded = |name: &str| name.chars().take(64).collect::<String>().to_lowercase();
    let unknown = folded(unknown);
    let distances = known.map(|name| (strsim::osa_distance(&unknown, &folded(name)), name));
    let (distance, name) = distances.min_by_key(|(distance, _)| *distance)?;
    (distance <= (unknown.chars().count() + 1) / 3).then_some(name)
}
