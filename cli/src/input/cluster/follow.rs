//! Lets a command read the cluster again and again, without listing it again.
//!
//! After [`Connection::follow`], each list leaves a [`Mirror`] behind, which answers later reads of
//! that resource. A command then takes *looks* at the cluster with its usual reads, and calls
//! [`Connection::wait_for_change`] between them.
//!
//! A mirror whose watch ends, for whatever reason, is dropped, and the next look lists its resource.
//! An account that may list but not watch therefore polls, and needs no code of its own.
//!
//! Each watch has its own delay, so mirrors can show a mix of states that the cluster never had. A
//! command must call [`Connection::forget_mirrors`] and look once more before it gives a verdict.

use std::time::{Duration, Instant};

use kube::api::ListParams;

use super::connection::Connection;
use super::following::Following;
use super::mirror::{Mirror, Mirrored};

impl Connection {
    /// Begins the first look. From now on, what has been listed is kept up to date by watches.
    pub(crate) fn follow(&mut self) {
        *self.following.get_mut() = Some(Following::new());
    }

    /// Makes the reads that come next go to the API server, and so show its present state.
    pub(crate) fn forget_mirrors(&mut self) {
        if let Some(following) = self.following.get_mut() {
            following.forget_lists();
        }
        // A connection that has been idle during a long wait may have died unnoticed.
        self.reconnect();
    }

    /// Returns when another look may show something new, and at `deadline` at the latest.
    pub(crate) fn wait_for_change(&mut self, deadline: Option<Instant>) {
        let Some(mut following) = self.following.take() else {
            return;
        };
        let time_left = match deadline {
            Some(deadline) => deadline.saturating_duration_since(Instant::now()),
            None => Duration::MAX,
        };
        let _ = self.run_with_timeout(time_left, following.wait_for_next_look());

        // Whatever has silenced one connection has probably silenced the idle ones too.
        if following.drop_ended_mirrors() {
            self.reconnect();
        }
        following.begin_next_look();
        let is_relist_due = following.is_relist_due();
        *self.following.get_mut() = Some(following);
        if is_relist_due {
            self.forget_mirrors();
        }
    }

    /// All objects at a URL path. `resource` is their name in messages.
    pub(super) fn list<T: Mirrored>(&self, path: &str, resource: &str) -> anyhow::Result<Vec<T>> {
        match &mut *self.following.borrow_mut() {
            Some(following) => self.read_mirror_or_list(following, path, resource),
            None => self.list_selected(path, resource, ListParams::default()),
        }
    }

    fn read_mirror_or_list<T: Mirrored>(
        &self,
        following: &mut Following,
        path: &str,
        resource: &str,
    ) -> anyhow::Result<Vec<T>> {
        if let Some(objects) = following.mirrored_objects(path) {
            return Ok(objects);
        }
        if let Some(denial) = following.recent_denial(path) {
            return Err(denial.explain(&self.address, resource));
        }

        let started = Instant::now();
        let result = self.list_pages(path, resource, ListParams::default());
        following.note_list(path, &result, started.elapsed(), |listing, news| {
            Mirror::new(listing, self.client.clone(), path, news, &self.watches)
        });
        Ok(result?.items)
    }
}
