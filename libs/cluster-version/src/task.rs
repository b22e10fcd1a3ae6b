//! Runs slow work in the background, so that the status stays current while a server stalls.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// What a task has found for one input.
///
/// A result names its input because a task can still publish while it is being aborted. The result
/// must not then be taken for that of the next task.
#[derive(Clone, PartialEq)]
pub(crate) struct TaskResult<I, O> {
    pub(crate) input: I,
    pub(crate) output: O,
}

/// The output in `latest`, if it was made for the input that is `wanted`.
pub(crate) fn output_for<'a, I: PartialEq, O>(
    wanted: Option<&I>,
    latest: &'a Option<TaskResult<I, O>>,
) -> Option<&'a O> {
    match latest {
        Some(result) if Some(&result.input) == wanted => Some(&result.output),
        _ => None,
    }
}

/// Runs at most one task, for one input. Dropping the runner aborts the task.
pub(crate) struct TaskRunner<I, O> {
    running: Option<RunningTask<I>>,
    latest: watch::Sender<Option<TaskResult<I, O>>>,
}

struct RunningTask<I> {
    input: I,
    handle: AbortOnDropHandle<()>,
}

impl<I: Clone + PartialEq, O: Clone> TaskRunner<I, O> {
    pub(crate) fn new() -> Self {
        Self {
            running: None,
            latest: watch::Sender::new(None),
        }
    }

    pub(crate) fn changes(&self) -> watch::Receiver<Option<TaskResult<I, O>>> {
        self.latest.subscribe()
    }

    pub(crate) fn latest(&self) -> Option<TaskResult<I, O>> {
        self.latest.borrow().clone()
    }

    /// Makes sure that a task is running for `input`, or that none is if there is no input.
    pub(crate) fn run_for<F>(&mut self, input: Option<&I>, task: impl FnOnce(TaskIo<I, O>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        if self.running_input() == input {
            return;
        }
        self.running = None;
        self.latest.send_replace(None);

        let Some(input) = input else {
            return;
        };
        let io = TaskIo {
            input: input.clone(),
            latest: self.latest.clone(),
        };
        self.running = Some(RunningTask {
            input: input.clone(),
            handle: AbortOnDropHandle::new(tokio::spawn(task(io))),
        });
    }

    /// Tasks never return, so a finished task has panicked. It does not count as running, and is
    /// therefore started again.
    fn running_input(&self) -> Option<&I> {
        match &self.running {
            Some(task) if !task.handle.is_finished() => Some(&task.input),
            _ => None,
        }
    }
}

/// A task's input, and the place where the task publishes its output.
pub(crate) struct TaskIo<I, O> {
    pub(crate) input: I,
    latest: watch::Sender<Option<TaskResult<I, O>>>,
}

impl<I: Clone + PartialEq, O: PartialEq> TaskIo<I, O> {
    /// Publishes an output, and returns whether it differs from the last. Only an output that
    /// differs wakes the controller.
    pub(crate) fn publish(&self, output: O) -> bool {
        let result = Some(TaskResult {
            input: self.input.clone(),
            output,
        });
        self.latest.send_if_modified(|latest| {
            let has_changed = *latest != result;
            *latest = result;
            has_changed
        })
    }
}

/// How long a task waits before it checks again for changes that no watch reports. The period is
/// random, so that many clusters do not ask one server at the same moment.
pub(crate) fn resync_period() -> Duration {
    Duration::from_secs(fastrand::u64(120..240))
}

/// Runs blocking work on a thread of its own. The work cannot be aborted: if the calling task is,
/// the work goes on until its own deadline.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
