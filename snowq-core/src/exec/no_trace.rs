//! What stands for a query's spans without the feature `tracing`: a type that has no values.

use std::sync::Arc;

use super::OperatorProfile;
use crate::Error;

#[derive(Debug)]
pub(super) enum Trace {}

impl Trace {
    #[inline]
    pub fn start() -> Option<Arc<Trace>> {
        None
    }

    pub fn register(&self, _: &str) -> usize {
        match *self {}
    }

    pub fn enter(&self, _: usize) {
        match *self {}
    }

    pub fn exit(&self, _: usize, _: impl FnOnce(&mut OperatorProfile)) {
        match *self {}
    }

    pub fn end(&self, _: usize, _: Option<Result<(), &Error>>) {
        match *self {}
    }
}
