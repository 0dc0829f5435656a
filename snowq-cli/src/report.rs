//! Tells the user why a command failed.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::panic;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use snowq::Error;
use snowq::format::escape;
use snowq::plan::Diagnostic;

use crate::terminal;

/// The exit code for a mistake in the arguments, the query or the plan. Any other failure gives 1.
const BAD_REQUEST: u8 = 2;
/// The exit code for a fault of SnowQ's own, which is that of any Rust program that panics.
const BUG: u8 = 101;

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
    /// What a panic that nothing caught had to say.
    Panic(String),
}

/// The message of the last panic. The decoders of other crates panic on some damaged files, and the
/// engine turns that into an error, so a message is printed only if its panic ends the command.
pub struct Panics(Arc<Mutex<String>>);

impl Panics {
    pub fn hold() -> Panics {
        let last = Arc::<Mutex<String>>::default();
        let held = Arc::clone(&last);
        panic::set_hook(Box::new(move |panic| {
            let trace =
                Some(Backtrace::capture()).filter(|it| it.status() == BacktraceStatus::Captured);
            let trace = trace.map(|trace| format!("\n{trace}")).unwrap_or_default();
            *held.lock().unwrap_or_else(PoisonError::into_inner) = format!("{panic}{trace}");
        }));
        Panics(last)
    }

    pub fn last(&self) -> Failure {
        Failure::Panic(self.0.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }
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
            Failure::Engine(error @ Error::Memory { .. }) => {
                let hint = "if the machine has room, allow more with --memory-limit, as in --memory-limit 8G";
                (format!("{}\nhelp: {hint}", plain(&error.to_string())), 1)
            }
            Failure::Engine(error) => (plain(&error.to_string()), 1),
            Failure::Panic(message) => (format!("error: a bug in SnowQ: {message}"), BUG),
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
    let has_colour = terminal::has_colour(&io::stderr());
    let renderer = if has_colour { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[report.elements(hint)])
}
