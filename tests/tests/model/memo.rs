//! Caches the results of pure functions.
//!
//! The product's decisions are slow in a debug build, and many states give them the same input.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;

/// A pure function, together with the results that it has returned so far.
///
/// The function is not a closure, so it can read nothing that is missing from the cache's key.
pub(crate) struct Memo<Input, Output> {
    function: fn(&Input) -> Output,
    results: RefCell<HashMap<Input, Output>>,
}

impl<Input: Eq + Hash, Output: Clone> Memo<Input, Output> {
    pub(crate) fn new(function: fn(&Input) -> Output) -> Self {
        Self {
            function,
            results: RefCell::default(),
        }
    }

    pub(crate) fn call(&self, input: Input) -> Output {
        if let Some(output) = self.results.borrow().get(&input) {
            return output.clone();
        }

        let output = (self.function)(&input);
        self.results.borrow_mut().insert(input, output.clone());
        output
    }
}
