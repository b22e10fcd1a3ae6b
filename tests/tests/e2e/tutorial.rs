//! The commands in `docs/tutorial.md` and the README's plan work, and print what the pages show.

use anyhow::ensure;
use mco_tests::eventually;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::*;

/// A line of a `console` block that begins with `$`, and the lines that follow it. A block that
/// writes a file is a step too, which prints nothing.
struct Step {
    command: String,
    /// The output that the page shows, in which `...` stands for any text.
    shown_output: String,
}

/// The reader starts the demo, runs the line that it prints, and then runs each command in turn.
#[tokio::test]
async fn each_command_prints_what_the_tutorial_shows() {
    let path = mco_tests::repository_folder().join("docs/tutorial.md");
    let page = std::fs::read_to_string(path).unwrap();
    let steps = read_steps(&page);
    assert!(page.contains("cargo demo --tutorial\n"));
    assert!(steps.len() > 10);

    let demo = Demo::start(&["--tutorial"]);
    let source_line = wait_for_log(&demo.process, "  source ").await;

    for step in steps_of_readme().into_iter().chain(steps) {
        let script = format!("{source_line}\nexec 2>&1\n{}", step.command);
        // The status trails the cluster by a moment, which is less than a reader needs to type.
        let may_repeat = step.command.starts_with("kubectl mco status");

        let mut output = String::new();
        let result = eventually("the output that the page shows", async || {
            output = run_in_bash(&script).await;
            if matches_shown(&output, &step.shown_output) {
                return Ok(Some(()));
            }
            ensure!(may_repeat, "the output differs");
            Ok(None)
        })
        .await;
        assert!(result.is_ok(), "`{}` printed:\n{output}", step.command);
    }
}

/// Saves the README's NodeConfig as `base.yaml`, and asks for its plan.
fn steps_of_readme() -> Vec<Step> {
    let readme = include_str!("../../../README.md");
    let (_, from_config) = readme.split_once("```yaml\n").unwrap();
    let (config, _) = from_config.split_once("```").unwrap();
    let save = Step {
        command: format!("cat > base.yaml <<'EOF'\n{config}EOF"),
        shown_output: String::new(),
    };

    let mut steps = read_steps(readme);
    assert!(!steps.is_empty());
    steps.insert(0, save);
    steps
}

async fn run_in_bash(script: &str) -> String {
    let mut bash = tokio::process::Command::new("bash");
    bash.args(["-c", script]).kill_on_drop(true);
    bash.env_clear().env("PATH", "/usr/bin:/bin");
    String::from_utf8(bash.output().await.unwrap().stdout).unwrap()
}

fn read_steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut is_in_console_block = false;
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                is_in_console_block = language.as_ref() == "console";
            }
            Event::Text(block) if is_in_console_block => add_steps(&block, &mut steps),
            Event::Text(block) if block.starts_with("cat > ") => steps.push(Step {
                command: block.into_string(),
                shown_output: String::new(),
            }),
            Event::End(_) => is_in_console_block = false,
            _ => {}
        }
    }
    steps
}

fn add_steps(console_block: &str, steps: &mut Vec<Step>) {
    for line in console_block.split_inclusive('\n') {
        match line.strip_prefix("$ ") {
            Some(command) => steps.push(Step {
                command: command.trim_end().to_owned(),
                shown_output: String::new(),
            }),
            None => steps.last_mut().unwrap().shown_output += line,
        }
    }
}

/// Whether `output` is what the page shows. White space is ignored, as the widths of columns vary.
fn matches_shown(output: &str, shown: &str) -> bool {
    let output = without_white_space(output);
    let pieces: Vec<String> = shown.split("...").map(without_white_space).collect();
    let [first, middle @ .., last] = pieces.as_slice() else {
        return output == pieces[0];
    };
    let Some(mut rest) = output.strip_prefix(first) else {
        return false;
    };
    for piece in middle {
        let Some((_, after)) = rest.split_once(piece) else {
            return false;
        };
        rest = after;
    }
    rest.ends_with(last)
}

fn without_white_space(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn only_an_ellipsis_matches_other_text() {
    assert!(matches_shown("pool  a-12 done\n", "pool a-... done"));
    assert!(matches_shown("", ""));

    assert!(!matches_shown("an error", ""));
    assert!(!matches_shown("warning pool a-12 done", "pool a-... done"));
    assert!(!matches_shown("pool a-12 done badly", "pool a-... done"));
    assert!(!matches_shown(
        "one three two four",
        "one...two...three...four"
    ));
}
