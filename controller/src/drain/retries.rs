//! Says when the eviction of each of a node's pods is tried again.
//!
//! Pods whose evictions were refused in the same words wait for the same thing, which is usually
//! one PodDisruptionBudget. Such pods form a *queue*, and only one of them is tried at a time, with
//! growing delays. As soon as one gets through, the next follows without delay.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use mco_common::ApiError;

use super::obstacles::EvictionErrors;
use super::pods::{PodsByUid, RemainingPod};

const FIRST_DELAY: Duration = Duration::from_secs(2);

/// The longest delay of a queue, and so how long a drain may take to notice that it can go on.
const MAX_DELAY: Duration = Duration::from_secs(10);

/// Each pod is tried this often wherever it is in its queue, because the same words do not always
/// have the same cause.
const MAX_WAIT_IN_QUEUE: Duration = Duration::from_secs(60);

/// What one drain remembers of its evictions.
#[derive(Default)]
pub(super) struct EvictionRetries {
    /// By UID, when each pod's eviction was last answered.
    last_tries: BTreeMap<String, Instant>,
    errors: EvictionErrors,
    /// By the message of the refusal.
    queues: BTreeMap<String, Queue>,
}

struct Queue {
    delay: Duration,
    since: Instant,
}

impl EvictionRetries {
    /// Why the last eviction of each pod failed.
    pub(super) fn errors(&self) -> &EvictionErrors {
        &self.errors
    }

    /// The pods to evict now, with their UIDs.
    pub(super) fn due<'a>(
        &self,
        pods: &'a PodsByUid,
        now: Instant,
    ) -> Vec<(&'a str, &'a RemainingPod)> {
        let mut waiting = Vec::from_iter(pods.iter().filter(|(_, pod)| !pod.is_terminating()));
        // The pods of a queue take turns, so the one that has waited longest comes first.
        waiting.sort_by_key(|(uid, _)| self.last_tries.get(*uid));

        let mut due_queues = self.due_queues(now);
        let mut due = Vec::new();
        for (uid, pod) in waiting {
            let leads_due_queue = match self.queue_of(uid) {
                Some(queue) => due_queues.remove(queue),
                None => false,
            };
            let is_due_by_itself = match self.last_tries.get(uid) {
                Some(last_try) => now >= *last_try + MAX_WAIT_IN_QUEUE,
                None => true,
            };
            if leads_due_queue || is_due_by_itself {
                due.push((uid.as_str(), pod));
            }
        }
        due
    }

    /// Notes the outcome of a pod's eviction.
    pub(super) fn record(&mut self, uid: &str, outcome: Result<(), ApiError>, now: Instant) {
        // Nothing was sent, so the pod keeps its turn.
        if outcome == Err(ApiError::Stopped) {
            return;
        }
        self.last_tries.insert(uid.to_owned(), now);

        let old_error = self.errors.remove(uid);
        let old_queue = old_error.as_ref().map(refusal_message);
        let Err(error) = outcome else {
            if let Some(queue) = old_queue {
                self.set_delay(queue, Duration::ZERO, now);
            }
            return;
        };

        // A refusal may be worded anew each time, so a pod that changes queues keeps its delay.
        let delay = match old_queue.and_then(|message| self.queues.get(message)) {
            Some(queue) => (queue.delay * 2).clamp(FIRST_DELAY, MAX_DELAY),
            None => FIRST_DELAY,
        };
        self.set_delay(refusal_message(&error), delay, now);
        self.errors.insert(uid.to_owned(), error);
        if let Some(queue) = old_queue {
            // The old queue waits too, or its next pod would be tried at once.
            self.set_delay(queue, delay, now);
            self.forget_if_empty(queue);
        }
    }

    fn due_queues(&self, now: Instant) -> BTreeSet<&str> {
        let mut due = BTreeSet::new();
        for (message, queue) in &self.queues {
            if now >= queue.since + queue.delay {
                due.insert(message.as_str());
            }
        }
        due
    }

    fn queue_of(&self, uid: &str) -> Option<&str> {
        self.errors.get(uid).map(refusal_message)
    }

    fn forget_if_empty(&mut self, message: &str) {
        let mut messages = self.errors.values().map(refusal_message);
        if !messages.any(|other| other == message) {
            self.queues.remove(message);
        }
    }

    fn set_delay(&mut self, message: &str, delay: Duration, now: Instant) {
        let queue = Queue { delay, since: now };
        self.queues.insert(message.to_owned(), queue);
    }
}

/// The API server's words, without the action, which names the pod.
fn refusal_message(error: &ApiError) -> &str {
    match error {
        ApiError::Stale { message, .. }
        | ApiError::Refused { message, .. }
        | ApiError::Unknown { message, .. } => message,
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A drain on a simulated clock.
    struct Drain {
        retries: EvictionRetries,
        pods: PodsByUid,
        now: Instant,
    }

    impl Drain {
        /// The pods' UIDs are numbers, from 0.
        fn of(pod_count: usize) -> Self {
            let pod = RemainingPod {
                namespace: "shop".into(),
                name: "web".into(),
                grace_period_end: None,
            };
            let uids = (0..pod_count).map(|number| number.to_string());
            Self {
                retries: EvictionRetries::default(),
                pods: uids.map(|uid| (uid, pod.clone())).collect(),
                now: Instant::now(),
            }
        }

        /// Lets time pass, and returns how many evictions were sent. `refusal` gives the words
        /// with which a pod's eviction is refused, if it is.
        fn run(&mut self, seconds: u32, refusal: impl Fn(&str) -> Option<String>) -> usize {
            let mut sent = 0;
            for _ in 0..seconds {
                self.now += Duration::from_secs(1);
                // A pod that leaves wakes the drain at once.
                loop {
                    let pods_before = self.pods.len();
                    sent += self.evict_due_pods(&refusal);
                    if self.pods.len() == pods_before {
                        break;
                    }
                }
            }
            sent
        }

        fn evict_due_pods(&mut self, refusal: impl Fn(&str) -> Option<String>) -> usize {
            let pods = self.pods.clone();
            let due = self.retries.due(&pods, self.now);
            for (uid, _) in &due {
                let Some(message) = refusal(uid) else {
                    self.pods.remove(*uid);
                    self.retries.record(uid, Ok(()), self.now);
                    continue;
                };
                let error = ApiError::Refused {
                    action: format!("evict Pod {uid}"),
                    code: 429,
                    message,
                };
                self.retries.record(uid, Err(error), self.now);
            }
            due.len()
        }
    }

    fn one_budget(_uid: &str) -> Option<String> {
        Some("The disruption budget web needs 120 healthy pods".into())
    }

    #[test]
    fn pods_behind_one_budget_cost_few_requests_and_all_leave_soon_after_it_allows() {
        let mut drain = Drain::of(120);

        assert_eq!(drain.run(1, one_budget), 120);
        assert_eq!(drain.run(30, one_budget), 4);
        assert!(drain.run(600, one_budget) <= 600 * 2 + 60);
        assert_eq!(drain.retries.errors().len(), 120);

        drain.run(10, |_| None);
        assert_eq!(drain.pods.len(), 0);
    }

    #[test]
    fn a_pod_with_a_budget_of_its_own_does_not_wait_behind_the_others() {
        let mut drain = Drain::of(120);
        drain.run(30, |uid| Some(format!("budget {uid}")));

        drain.run(10, |uid| (uid != "99").then(|| format!("budget {uid}")));

        assert!(!drain.pods.contains_key("99"));
    }

    #[test]
    fn a_refusal_that_is_worded_anew_each_time_backs_off_too() {
        let mut drain = Drain::of(1);
        let requests = std::cell::Cell::new(0);

        let sent = drain.run(100, |_| {
            requests.set(requests.get() + 1);
            Some(format!("request {} is refused", requests.get()))
        });

        assert_eq!(sent, 12);
        assert_eq!(drain.retries.queues.len(), 1);
    }

    #[test]
    fn a_pod_deep_in_a_queue_is_still_tried_every_minute() {
        let mut drain = Drain::of(120);
        drain.run(1, one_budget);

        drain.run(60, |uid| one_budget(uid).filter(|_| uid != "99"));

        assert!(!drain.pods.contains_key("99"));
    }

    #[test]
    fn an_eviction_that_was_not_sent_or_that_succeeded_is_not_a_refusal() {
        let mut drain = Drain::of(2);

        drain.retries.record("0", Err(ApiError::Stopped), drain.now);
        drain.retries.record("1", Ok(()), drain.now);

        let due = drain.retries.due(&drain.pods, drain.now);
        assert_eq!(Vec::from_iter(due.iter().map(|(uid, _)| *uid)), ["0"]);
        assert!(drain.retries.errors().is_empty());
    }
}
