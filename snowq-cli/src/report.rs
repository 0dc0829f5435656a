//! Tells the user why a command failed.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::ops::Range;
use std::process::ExitCode;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use snowq::Error;
use snowq::format::escape;
use snowq::plan::Diagnostic;

/// The exit code for a mistake in the arguments, the query or the plan. Any other failure gives 1.
const BAD_REQUEST: u8 = 2;

pub enum Failure {
    /// The arguments do not fit together, or do not fit the files.
    Usage(String),
    /// A mistake in these `bytes` of a query's `text`, which came from `origin`.
    InText {
        diagnostic: Diagnostic,
        bytes: Range<usize>,
        text: Box<str>,
        origin: Box<str>,
    },
    Engine(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::Engine(error)
    }
}

impl Failure {
    pub fn report(self) -> ExitCode {
        let plain = |message: &str| format!("error: {}", escape(message));
        let (message, code) = match self {
            // Whoever reads the output has seen enough of it.
            Failure::Engine(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => {
                return ExitCode::SUCCESS;
            }
            Failure::Engine(error @ Error::Query { .. }) => {
                (plain(&error.to_string()), BAD_REQUEST)
            }
            Failure::Engine(error) => (plain(&error.to_string()), 1),
            Failure::Usage(message) => (plain(&message), BAD_REQUEST),
            Failure::InText { diagnostic, bytes, text, origin } => {
                (underline(&diagnostic, bytes, &text, &origin), BAD_REQUEST)
            }
        };
        note(&message);
        code.into()
    }
}

/// Writes a line to standard error. If that is closed, there is nowhere to say so.
pub fn note(line: &str) {
    _ = writeln!(io::stderr(), "{line}");
}

pub fn print_notes(notes: &[String]) {
    notes.iter().for_each(|text| note(&format!("note: {}", escape(text))));
}

fn underline(diagnostic: &Diagnostic, bytes: Range<usize>, text: &str, origin: &str) -> String {
    let bytes = if text.get(bytes.clone()).is_some() { bytes } else { 0..0 };
    let place = AnnotationKind::Primary.span(bytes);
    let snippet = Snippet::source(text).path(escape(origin)).annotation(place);
    let hint = diagnostic.hint.iter().map(|hint| Level::HELP.message(escape(hint)));
    let report = Level::ERROR.primary_title(escape(&diagnostic.message)).element(snippet);
    let has_colour =
        io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
    let renderer = if has_colour { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[report.elements(hint)])
}
