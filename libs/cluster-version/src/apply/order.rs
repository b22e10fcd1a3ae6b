//! Which objects of a release wait for which.

use mco_release::Manifest;

/// Objects that go one after the other, by their places in the release.
pub(super) type Chain = Vec<usize>;

/// Stages go one after the other; a stage's chains do not wait for each other.
///
/// A run level is a stage, with a chain for each component. A Job, or a file that is named otherwise, stands alone.
pub(super) fn stages(manifests: &[Manifest]) -> Vec<Vec<Chain>> {
    let level = |index: &usize| {
        let manifest = &manifests[*index];
        (!is_job(manifest)).then(|| {
            manifest
                .place()
                .map(|(level, _)| level)
                .ok_or(&manifest.file)
        })
    };
    let component = |index: &usize| manifests[*index].place().map(|(_, component)| component);
    let all: Vec<_> = (0..manifests.len()).collect();
    let stages = all.chunk_by(|a, b| level(a).is_some() && level(a) == level(b));
    stages
        .map(|stage| {
            stage
                .chunk_by(|a, b| component(a) == component(b))
                .map(Vec::from)
                .collect()
        })
        .collect()
}

pub(super) fn is_job(manifest: &Manifest) -> bool {
    manifest.is("batch", "Job")
}

#[cfg(test)]
mod tests {
    use mco_release::{Draft, Payload};

    use super::*;

    #[test]
    fn levels_jobs_and_odd_names_are_barriers() {
        let mut draft = Draft::new("1.0.0".parse().unwrap());
        let files = [
            "0000_10_a_1",
            "0000_10_a_2",
            "0000_10_b_1",
            "0000_10_b_2job",
            "0000_10_b_3",
            "0000_20_a_1",
            "x",
            "y",
        ];
        for (index, file) in files.iter().enumerate() {
            let kind = if file.ends_with("job") {
                "Job"
            } else {
                "CronJob"
            };
            let object =
                format!("{{apiVersion: batch/v1, kind: {kind}, metadata: {{name: n{index}}}}}");
            draft
                .add(&format!("{file}.yaml"), object.as_bytes())
                .unwrap();
        }
        let payload = Payload::load(&draft.contents().unwrap(), "image").unwrap();
        assert_eq!(
            format!("{:?}", stages(&payload.manifests)),
            "[[[0, 1], [2]], [[3]], [[4]], [[5]], [[6]], [[7]]]"
        );
    }
}
