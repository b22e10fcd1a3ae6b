//! `explain`, `render` and `diff` take `--dump` just as `plan` does.

use super::dump::Dump;
use crate::support::file_config;

fn dump_with_a_file() -> Dump {
    Dump::new(&[file_config("50-a", "/a", 0o644, "old\n")])
}

#[test]
fn explain_and_render_read_a_dump() {
    let dump = dump_with_a_file();

    dump.mco("explain /a")
        .assert_exit(0)
        .assert_prints(&["50-a"]);
    dump.mco("render").assert_exit(0).assert_prints(&["/a"]);
}

#[test]
fn diff_compares_two_pools_of_a_dump() {
    dump_with_a_file()
        .mco("diff mcp/master mcp/worker")
        .assert_exit(1)
        .assert_prints(&["+old"]);
}

#[test]
fn diff_compares_a_file_with_a_config_of_a_dump() {
    let dump = dump_with_a_file();
    let changed = file_config("50-a", "/a", 0o644, "new\n");
    dump.folder.save_list("new.json", &[changed]);

    dump.mco("diff -f new.json")
        .assert_exit(1)
        .assert_prints(&["diff mc/50-a new.json", "-old\n+new"]);
    dump.mco("diff mc/50-a new.json").assert_exit(1);
    dump.mco("diff mc/absent new.json")
        .assert_exit(2)
        .assert_prints(&["no MachineConfig \"absent\""]);
}

#[test]
fn convert_takes_configs_of_the_cluster_and_minds_the_others_there() {
    let configs = [("a", "/etc/a"), ("b", "/etc/shared"), ("c", "/etc/shared")];
    let configs = configs.map(|(name, path)| file_config(name, path, 0o644, name));
    let dump = Dump::new(&configs);

    dump.mco("convert mc/a b").assert_exit(0).assert_prints(&[
        "kubectl delete mc a",
        "keeps /etc/shared: it is also set by c",
    ]);
    dump.mco("convert d")
        .assert_exit(1)
        .assert_prints(&["no MachineConfig \"d\""]);
    Dump::of_openshift("4.18", &configs)
        .mco("convert a")
        .assert_exit(1)
        .assert_prints(&["OpenShift has no NodeConfig"]);
}
