//! Keeps a user's credential current. All the clients of one factory share it.

use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::credential::Credential;
use crate::plugin;

#[derive(Clone)]
pub(crate) struct Login(Arc<Mutex<State>>);

struct State {
    source: Source,
    credential: Arc<Credential>,
}

/// Where credentials come from.
enum Source {
    /// The user's entry in the kubeconfig, and the files that it names.
    User(Box<AuthInfo>),
    Plugin(Box<ExecConfig>),
}

impl Login {
    /// Gets the first credential. A plugin may wait for a person here, so there is no time limit.
    pub(crate) async fn new(user: AuthInfo) -> anyhow::Result<Self> {
        let state = spawn_blocking(move || State::new(user)).await??;
        Ok(Self(Arc::new(Mutex::new(state))))
    }

    /// The credential for a request. It is renewed first if it has expired.
    pub(crate) async fn credential(&self) -> anyhow::Result<Arc<Credential>> {
        let mut state = self.0.clone().lock_owned().await;
        if !state.credential.has_expired() {
            return Ok(state.credential.clone());
        }
        // The thread takes the lock with it. If this request gives up, the renewal still finishes
        // and serves the next one.
        spawn_blocking(move || state.renew()).await?
    }

    /// Notes that the API server has refused `credential`, so that the next request gets a new one.
    pub(crate) fn mark_refused(&self, credential: &Arc<Credential>) {
        // If the lock is taken, a renewal may be under way. Otherwise the next refusal does this.
        if let Ok(mut state) = self.0.try_lock()
            && Arc::ptr_eq(&state.credential, credential)
        {
            Arc::make_mut(&mut state.credential).expires = Some(Timestamp::MIN);
        }
    }
}

impl State {
    fn new(user: AuthInfo) -> anyhow::Result<Self> {
        let own = Credential::of_user(&user).context("the kubeconfig's user")?;
        let has_own = own.bearer.is_some() || own.certificate.is_some();

        // As with kubectl, a plugin runs only for a user who has no other credential.
        match user.exec {
            Some(plugin) if !has_own => Ok(Self {
                credential: Arc::new(plugin::run(&plugin)?),
                source: Source::Plugin(Box::new(plugin)),
            }),
            _ => Ok(Self {
                credential: Arc::new(own),
                source: Source::User(Box::new(user)),
            }),
        }
    }

    fn renew(&mut self) -> anyhow::Result<Arc<Credential>> {
        let renewed = match &self.source {
            Source::Plugin(plugin) => plugin::run(plugin)?,
            Source::User(user) => match Credential::of_user(user) {
                Ok(credential) => credential,
                // A file may be missing while it is replaced, or may have been removed for safety.
                Err(_) => Credential::clone(&self.credential).until_next_read(),
            },
        };
        self.credential = Arc::new(renewed);
        Ok(self.credential.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use serde_json::{Value, json};

    use super::*;

    async fn login(user: Value) -> Login {
        let user = serde_json::from_value(user).unwrap();
        Login::new(user).await.unwrap()
    }

    /// Logs in with a plugin whose token is the number of times that it has run.
    async fn login_with_counting_plugin(folder: &Path, expires: &str) -> Login {
        let script = r#"
            echo >> "$0/runs"
            echo "{status: {token: '$(wc -l < "$0/runs")', expirationTimestamp: $1}}"
        "#;
        login(json!({"exec": {"command": "sh", "args": ["-c", script, folder, expires]}})).await
    }

    async fn header_of(login: &Login) -> String {
        let bearer = login.credential().await.unwrap().bearer.clone();
        bearer.unwrap().to_str().unwrap().to_owned()
    }

    async fn refuse(login: &Login) {
        login.mark_refused(&login.credential().await.unwrap());
    }

    #[tokio::test]
    async fn the_zero_time_of_go_means_that_a_credential_does_not_expire() {
        let folder = tempfile::tempdir().unwrap();

        let login = login_with_counting_plugin(folder.path(), "'0001-01-01T00:00:00Z'").await;

        assert_eq!(header_of(&login).await, "Bearer 1");
    }

    #[tokio::test]
    async fn a_plugin_runs_again_when_its_credential_has_expired() {
        let folder = tempfile::tempdir().unwrap();

        let login = login_with_counting_plugin(folder.path(), "'2000-01-01T00:00:00Z'").await;

        assert_eq!(header_of(&login).await, "Bearer 2");
    }

    #[tokio::test]
    async fn a_plugin_runs_once_again_when_its_credential_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let login = login_with_counting_plugin(folder.path(), "null").await;
        let first = login.credential().await.unwrap();
        assert_eq!(header_of(&login).await, "Bearer 1");

        login.mark_refused(&first);
        assert_eq!(header_of(&login).await, "Bearer 2");

        // Another request with the first credential was still under way.
        login.mark_refused(&first);
        assert_eq!(header_of(&login).await, "Bearer 2");
    }

    #[tokio::test]
    async fn a_token_file_is_read_again_and_its_last_token_outlives_it() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("token");
        fs::write(&file, "old\n").unwrap();
        let login = login(json!({"tokenFile": file})).await;
        assert!(login.credential().await.unwrap().expires.is_some());

        fs::write(&file, "new\r\n").unwrap();
        refuse(&login).await;
        assert_eq!(header_of(&login).await, "Bearer new");

        fs::remove_file(&file).unwrap();
        refuse(&login).await;
        assert_eq!(header_of(&login).await, "Bearer new");
    }
}
