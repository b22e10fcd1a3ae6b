//! Says which manifests of a release wait for which.
//!
//! A manifest's file is named `0000_<run level>_<component>_<rest>`. The run level is a number
//! with which the release's author orders the components. Each run level is a stage, with a
//! sequence for each component. A Job is a stage of its own, and so is a file whose name has
//! another form.

use mco_release::Manifest;

/// Manifests that are applied one after the other, as indexes into the release's manifests.
pub(super) type Sequence = Vec<usize>;

/// Sequences that do not wait for each other. The next stage waits for all of them.
pub(super) type Stage = Vec<Sequence>;

/// Divides the manifests into stages, and keeps their order.
pub(super) fn stages(manifests: &[Manifest]) -> Vec<Stage> {
    let mut start = 0;
    let mut stages = Vec::new();
    for stage_manifests in manifests.chunk_by(share_a_stage) {
        let mut stage = Stage::new();
        for sequence in stage_manifests.chunk_by(share_a_component) {
            let end = start + sequence.len();
            stage.push(Sequence::from_iter(start..end));
            start = end;
        }
        stages.push(stage);
    }
    stages
}

pub(super) fn is_job(manifest: &Manifest) -> bool {
    manifest.is("batch", "Job")
}

fn share_a_stage(first: &Manifest, second: &Manifest) -> bool {
    if is_job(first) || is_job(second) {
        return false;
    }
    match (first.file_prefix(), second.file_prefix()) {
        (Some(first), Some(second)) => first.run_level == second.run_level,
        _ => first.file == second.file,
    }
}

fn share_a_component(first: &Manifest, second: &Manifest) -> bool {
    match (first.file_prefix(), second.file_prefix()) {
        (Some(first), Some(second)) => first.component == second.component,
        _ => first.file == second.file,
    }
}

#[cfg(test)]
mod tests {
    use mco_release::{Draft, Payload};

    use super::*;

    /// A release with one object in each file. A file whose name ends in `job` holds a Job.
    fn manifests_in(files: &[&str]) -> Vec<Manifest> {
        let mut draft = Draft::new("1.0.0".parse().unwrap());
        for (index, file) in files.iter().enumerate() {
            let kind = if file.ends_with("job") {
                "Job"
            } else {
                "CronJob"
            };
            let object =
                format!("{{apiVersion: batch/v1, kind: {kind}, metadata: {{name: n{index}}}}}");
            let file = format!("{file}.yaml");
            draft.add(&file, object.as_bytes()).unwrap();
        }
        let payload = Payload::load(&draft.contents().unwrap(), "image").unwrap();
        payload.manifests
    }

    #[test]
    fn a_new_run_level_a_job_and_an_unconventional_name_each_start_a_stage() {
        let manifests = manifests_in(&[
            "0000_10_a_1",
            "0000_10_a_2",
            "0000_10_b_1",
            "0000_10_b_2job",
            "0000_10_b_3",
            "0000_20_a_1",
            "x",
            "y",
        ]);

        let expected = [
            vec![vec![0, 1], vec![2]],
            vec![vec![3]],
            vec![vec![4]],
            vec![vec![5]],
            vec![vec![6]],
            vec![vec![7]],
        ];
        assert_eq!(stages(&manifests), expected);
    }
}
