//! Any bytes as a file: decoding, documents, finding lines, and writing back.
#![no_main]

use mco_manifests::{Manifests, Problem};
use mco_render::{Source, printable};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut manifests = Manifests::default();
    manifests.add("file", bytes.to_vec());
    let mut problems = std::mem::take(&mut manifests.problems);
    for object in manifests.objects.values() {
        let source = Source::read(&object.metadata(), &object.value["spec"]);
        problems.extend(
            source
                .diagnostics()
                .iter()
                .map(|diagnostic| Problem::of(diagnostic, object)),
        );
        for line in mco_manifests::to_yaml(&object.value).split(['\n', '\t']) {
            assert_eq!(printable(line), line);
        }
    }
    Problem::tidy(&mut problems, true);
    for place in problems.iter().filter_map(|problem| problem.place.as_ref()) {
        assert_eq!(printable(&place.snippet), place.snippet);
    }
});
