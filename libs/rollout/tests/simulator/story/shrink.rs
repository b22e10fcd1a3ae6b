//! Cuts a story that fails down to the part that matters.

use super::script::Story;

impl Story {
    /// Simplifies the story for as long as it still `fails`.
    pub(crate) fn shrink(mut self, fails: impl Fn(&Self) -> bool) -> Self {
        while let Some(simpler) = self.simpler_stories().into_iter().find(&fails) {
            self = simpler;
        }
        self
    }

    /// The stories that differ from this one by one simplification.
    fn simpler_stories(&self) -> Vec<Self> {
        let mut stories = Vec::new();
        for index in (0..self.steps.len()).rev() {
            let mut without_step = self.clone();
            let removed = without_step.steps.remove(index);
            stories.push(without_step.clone());

            // The event may be irrelevant although the time that passes after it is not.
            if index > 0 {
                without_step.steps[index - 1].then_wait += removed.then_wait;
                stories.push(without_step);
            }
        }

        if self.setup.masters > 0 {
            let mut story = self.clone();
            story.setup.masters = story.setup.masters.saturating_sub(2);
            stories.push(story);
        }
        if self.setup.workers > 1 {
            let mut story = self.clone();
            story.setup.workers -= 1;
            stories.push(story);
        }
        if self.setup.policy.is_some() {
            let mut story = self.clone();
            story.setup.policy = None;
            stories.push(story);
        }
        stories
    }
}
