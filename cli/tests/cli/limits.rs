//! Input past each limit is refused, within 300 MiB of address space. The benchmark times the same inputs.

use crate::support::*;

#[path = "../../benches/render/hostile.rs"]
mod hostile;

#[test]
fn hostile_input_is_refused_clearly_within_the_memory_cap() {
    let folder = Folder::new();
    for case in hostile::cases(folder.0.path()).unwrap() {
        let mut command = folder.command("/bin/sh");
        let run = run(command.args(["-c", &case.script, BINARY]), b"");
        assert!(
            run.code == Some(1) && run.err.contains(case.words) && run.err.len() < 2000,
            "{}: {run:?}",
            case.name
        );
    }
}

#[test]
fn a_large_dump_is_not_taken_for_a_bomb() {
    let folder = Folder::new();
    let documents = "---\nkind: Other\nitems: [&a {b: c}, *a, *a]\n".repeat(3000);
    folder.write(
        "a.yaml",
        format!(
            "{documents}---\nshared: &s [1, 2]\nuses: [{}]\n",
            "*s, ".repeat(5000)
        ),
    );
    folder.mco("validate a.yaml").exits(0);
}
