//! Parses JSON. A text may hold several values in a row, as the output of `jq` does.

use serde_json::{Deserializer, Value};

use super::error::{Cause, SyntaxError};
use crate::position::Position;

pub(super) fn parse(text: &str) -> Result<Vec<Value>, SyntaxError> {
    let mut documents = Vec::new();
    for document in Deserializer::from_str(text).into_iter() {
        documents.push(document.map_err(syntax_error)?);
    }
    Ok(documents)
}

fn syntax_error(error: serde_json::Error) -> SyntaxError {
    let position = Position {
        line: error.line(),
        column: error.column().max(1),
    };

    // The parser ends its message with the position, which we show separately.
    let full_message = error.to_string();
    let message = match full_message.rsplit_once(" at line ") {
        Some((message, _position)) => message,
        None => &full_message,
    };

    // serde_json keeps its error codes private, so only the message identifies this one.
    let cause = if message == "recursion limit exceeded" {
        Cause::TooDeep
    } else {
        Cause::InvalidJson {
            parser_message: message.to_owned(),
        }
    };
    SyntaxError {
        position: Some(position),
        cause,
    }
}
