//! Runs the template engine within bounds, so that no template can stall or end a program.

use std::{io, thread};

use mco_crds::diagnostic::abridged;
use minijinja::machinery::tokenize;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, StringInput, ValueKind};
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, State, Template, UndefinedBehavior, Value,
    escape_formatter, filters,
};

const MAX_TEMPLATE_BYTES: usize = 64 << 10;
const MAX_TOKENS: usize = 2000;
const MAX_RECURSION: usize = 20;
const STACK_BYTES: usize = 32 << 20;
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// One unit pays for one step or for 64 bytes of data, so this bounds both time and memory. Unlike a
/// clock, it gives the same result on every machine.
const FUEL: u64 = 100_000;
const VARIABLES: [&str; 2] = ["host", "node"];

/// What is wrong with a template on every node, and the remedy.
pub(super) fn find_mistake(template: &str) -> Option<(String, &'static str)> {
    if template.len() > MAX_TEMPLATE_BYTES {
        let problem = "the template is longer than 64 KiB".to_owned();
        return Some((
            problem,
            "move what is the same on all nodes to a file of its own",
        ));
    }
    if count_tokens(template) > MAX_TOKENS {
        let problem = format!("the template's tags have more than {MAX_TOKENS} words and signs");
        return Some((problem, "make it simpler, or split it into several files"));
    }
    on_deep_stack(|| find_mistake_in_tags(template))
        .unwrap_or_else(|problem| Some((problem, "try again")))
}

fn count_tokens(template: &str) -> usize {
    let tokens = tokenize(template, false, SyntaxConfig::default());
    tokens.map_while(Result::ok).count()
}

/// The engine recurses once for each link of a chain such as `a.b.c` or `1 + 2 + 3`. The limits allow
/// longer chains than the caller's stack may have room for.
fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let worker = builder
            .spawn_scoped(scope, work)
            .map_err(|error| format!("cannot start a thread for the template: {error}"))?;
        worker
            .join()
            .map_err(|_| "the template engine cannot handle it; make it simpler".to_owned())
    })
}

fn find_mistake_in_tags(template: &str) -> Option<(String, &'static str)> {
    let environment = environment();
    let compiled = match environment.template_from_str(template) {
        Ok(compiled) => compiled,
        Err(error) => {
            let remedy =
                "write Jinja, such as {{ node.labels.rack }}, or use text for a plain file";
            return Some((describe(&error), remedy));
        }
    };

    let is_known = |name: &str| {
        VARIABLES.contains(&name) || environment.globals().any(|(global, _)| global == name)
    };
    let variables = compiled.undeclared_variables(false);
    let unknown = variables.iter().filter(|name| !is_known(name)).min()?;
    let problem = format!("the template uses {}, which no node has", abridged(unknown));
    let remedy = "begin with node or host, and write a key that has dots, dashes or slashes as in \
                  node.labels[\"example.com/rack-id\"]";
    Some((problem, remedy))
}

/// The output of a template that has no mistake, or else what is wrong and the remedy.
pub(super) fn evaluate(template: &str, context: &Value) -> Result<Vec<u8>, String> {
    on_deep_stack(|| {
        render(
            &environment().template_from_str(template),
            template,
            context,
        )
    })?
}

/// What [`evaluate`] gives for each context. Starting the engine and compiling the template cost much
/// more than one output does, so all contexts share that work.
pub(super) fn evaluate_each(template: &str, contexts: &[Value]) -> Vec<Result<Vec<u8>, String>> {
    let together = on_deep_stack(|| {
        let environment = environment();
        let compiled = environment.template_from_str(template);
        let render_with = |context| render(&compiled, template, context);
        contexts.iter().map(render_with).collect()
    });
    // A context that makes the engine panic must not fail the others.
    together.unwrap_or_else(|_| {
        let evaluate_alone = |context| evaluate(template, context);
        contexts.iter().map(evaluate_alone).collect()
    })
}

fn render(
    compiled: &Result<Template, Error>,
    template: &str,
    context: &Value,
) -> Result<Vec<u8>, String> {
    let compiled = compiled.as_ref();
    let compiled = compiled.map_err(|error| explain_failure(error, template))?;

    let mut output = BoundedOutput::default();
    if let Err(error) = compiled.render_captured_to(context.clone(), &mut output) {
        return Err(explain_failure(&error, template));
    }
    Ok(output.0)
}

fn explain_failure(error: &Error, template: &str) -> String {
    match error.kind() {
        ErrorKind::WriteFailure => "its output is longer than 1 MiB; make it shorter".to_owned(),
        ErrorKind::OutOfFuel => {
            "it needs more steps or memory than a template may use; make it simpler".to_owned()
        }
        ErrorKind::UndefinedError => {
            let number = error.line().unwrap_or(1);
            let line = template.lines().nth(number.saturating_sub(1));
            format!(
                "a value on line {number} is undefined: {}; give the node that value, or add | \
                 default(\"...\")",
                abridged(line.unwrap_or_default().trim())
            )
        }
        _ => format!("{}; correct the template", describe(error)),
    }
}

fn describe(error: &Error) -> String {
    let line = error.line().unwrap_or(1);
    match error.detail() {
        Some(detail) => format!("line {line}: {}: {}", error.kind(), abridged(detail)),
        None => format!("line {line}: {}", error.kind()),
    }
}

fn environment<'a>() -> Environment<'a> {
    let mut environment = Environment::new();
    if let Ok(syntax) = SyntaxConfig::builder().keep_trailing_newline(true).build() {
        environment.set_syntax(syntax);
    }
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(MAX_RECURSION);
    environment.set_debug(false);
    // Even in its strict mode, the engine lets an undefined value pass inside a list or a map.
    environment.set_formatter(|output, state, value| {
        refuse_undefined(value)?;
        escape_formatter(output, state, value)
    });
    environment.add_filter("join", strict_join);
    environment.add_filter("tojson", strict_to_json);
    // A namespace can hold itself, and printing it then never ends.
    environment.remove_global("namespace");
    // Its output differs from one build to another, so an upgrade would give every node a turn.
    environment.remove_global("debug");
    environment
}

fn strict_join(
    state: &mut State,
    list: &Value,
    joiner: Option<StringInput>,
    attribute: Option<&str>,
    named: Kwargs,
) -> Result<Value, Error> {
    refuse_undefined(list)?;
    filters::join(state, list, joiner, attribute, named)
}

/// It takes no indent, because the engine would charge no fuel for that.
fn strict_to_json(value: &Value, named: Kwargs) -> Result<Value, Error> {
    named.assert_all_used()?;
    refuse_undefined(value)?;
    filters::tojson(value, None, named)
}

/// Fails if a value is undefined, or holds one that is. The engine charges no fuel for this, so it looks
/// at no more data than a template has fuel for.
fn refuse_undefined(value: &Value) -> Result<(), Error> {
    let mut pending = vec![value.clone()];
    let mut count = 0;
    while let Some(value) = pending.pop() {
        if value.is_undefined() {
            return Err(ErrorKind::UndefinedError.into());
        }
        let kind = value.kind();
        if !matches!(kind, ValueKind::Seq | ValueKind::Iterable | ValueKind::Map) {
            continue;
        }
        for item in value.try_iter()? {
            let inner = if kind == ValueKind::Map {
                value.get_item(&item)?
            } else {
                item.clone()
            };
            let bytes: usize = [&item, &inner]
                .map(|part| part.as_str().map_or(0, str::len))
                .iter()
                .sum();
            count += 1 + bytes as u64 / 64;
            if count > FUEL {
                return Err(ErrorKind::OutOfFuel.into());
            }
            pending.push(inner);
        }
    }
    Ok(())
}

#[derive(Default)]
struct BoundedOutput(Vec<u8>);

impl io::Write for BoundedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
