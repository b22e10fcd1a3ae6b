//! Tries any bytes as a file of manifests. This covers decoding, splitting into documents, finding
//! the line of each problem, and writing the objects back.
#![no_main]

use mco_fuzz::assert_printable;
use mco_manifests::{Manifests, Problem, Secrets};
use mco_render::Source;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut manifests = Manifests::default();
    manifests.add("file", bytes.to_vec());

    let mut problems = std::mem::take(&mut manifests.problems);
    for object in manifests.objects.values() {
        let source = Source::read(&object.metadata(), &object.value["spec"]);
        for diagnostic in source.diagnostics() {
            problems.push(Problem::of(diagnostic, object));
        }

        // Line breaks and tabs are the only control characters that the YAML may have.
        for piece in mco_manifests::to_yaml(&object.value).split(['\n', '\t']) {
            assert_printable(piece);
        }
    }

    Problem::locate_and_sort(&mut problems, Secrets::Show);
    for problem in &problems {
        if let Some(place) = &problem.place {
            assert_printable(&place.snippet);
        }
    }
});
