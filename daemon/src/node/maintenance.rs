//! Keeps track of whether the host needs a reboot or patches.
//!
//! Two loops run beside the reconciles and trigger them. One polls for the signs of a reboot signal or
//! of a changed package. The other asks the repositories for updates, which may take minutes.

use std::time::Duration;

use jiff::Timestamp;
use mco_crds::{PatchScope, PendingUpdates};
use tokio::sync::watch;

use super::annotations::AnnotatedNode;
use super::host_worker::HostWorker;
use crate::host::{ChangeTimes, Host, MaintenanceStatus};

const SIGN_POLL_INTERVAL: Duration = Duration::from_secs(5);

const LOOK_INTERVAL: Duration = Duration::from_secs(6 * 3600);
/// A repository that could not be reached is tried again sooner.
const LOOK_RETRY_INTERVAL: Duration = Duration::from_secs(600);

/// What a look for updates depends on. A new one makes the last result worthless.
#[derive(Clone, PartialEq)]
struct Question {
    scope: PatchScope,
    /// When the host was last patched.
    patched: Option<Timestamp>,
}

#[derive(Clone)]
pub(super) struct Answer {
    question: Question,
    pending: PendingUpdates,
}

/// The reconciler's end of the two loops.
#[derive(Clone)]
pub(super) struct MaintenanceTracker {
    host: HostWorker,
    signs: watch::Sender<ChangeTimes>,
    question: watch::Sender<Option<Question>>,
    answer: watch::Sender<Option<Answer>>,
}

impl MaintenanceTracker {
    pub(super) fn new(host: HostWorker) -> Self {
        Self {
            host,
            signs: watch::Sender::default(),
            question: watch::Sender::default(),
            answer: watch::Sender::default(),
        }
    }

    pub(super) fn new_signs(&self) -> watch::Receiver<ChangeTimes> {
        self.signs.subscribe()
    }

    pub(super) fn new_answers(&self) -> watch::Receiver<Option<Answer>> {
        self.answer.subscribe()
    }

    /// Runs both loops. This never returns.
    pub(super) async fn run(self) {
        tokio::join!(self.poll_signs(), self.look_for_updates());
    }

    /// What the Node should say. A look for updates begins if the Node calls for one.
    pub(super) async fn status(&self, node: &AnnotatedNode) -> anyhow::Result<MaintenanceStatus> {
        let mut status = self.host.run(Host::maintenance_status).await?;
        let report = &mut status.report;

        let scope = node.patch_scope.clone();
        let question = scope
            .filter(|_| report.platform.is_some())
            .map(|scope| Question {
                scope,
                patched: report.last_patch.as_ref().map(|patch| patch.ended),
            });
        if let Some(question) = &question {
            report.pending = self.pending_for(question, node);
        }
        send_if_different(&self.question, question);
        Ok(status)
    }

    fn pending_for(&self, question: &Question, node: &AnnotatedNode) -> Option<PendingUpdates> {
        if let Some(answer) = &*self.answer.borrow() {
            return (answer.question == *question).then(|| answer.pending.clone());
        }
        // Until this process has an answer, that of the one before it stands.
        let published = node.maintenance_report()?.pending?;
        (Some(published.checked) > question.patched).then_some(published)
    }

    async fn poll_signs(&self) {
        loop {
            let signs = self.host.run(Host::signs_of_maintenance).await;
            send_if_different(&self.signs, signs);
            tokio::time::sleep(SIGN_POLL_INTERVAL).await;
        }
    }

    async fn look_for_updates(&self) {
        let mut questions = self.question.subscribe();
        loop {
            let question = questions.borrow_and_update().clone();
            let mut interval = LOOK_INTERVAL;
            if let Some(question) = question {
                let scope = question.scope.clone();
                let look = move |host: &Host| host.find_pending_updates(&scope);
                let pending = self.host.run(look).await;
                if pending.problem.is_some() {
                    interval = LOOK_RETRY_INTERVAL;
                }
                self.answer.send_replace(Some(Answer { question, pending }));
            }
            // Either outcome calls for a new look.
            let _ = tokio::time::timeout(interval, questions.changed()).await;
        }
    }
}

fn send_if_different<T: PartialEq>(channel: &watch::Sender<T>, value: T) {
    if *channel.borrow() != value {
        channel.send_replace(value);
    }
}
