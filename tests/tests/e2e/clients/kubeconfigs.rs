//! Kubeconfigs as people have them. Each is given to both `oc` and `kubectl mco`, which must agree.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use mco_tests::Sandbox;
use rcgen::{CertificateParams, DnType, Issuer, KeyPair};
use serde_json::{Value, json};

use super::relays::{Tunnel, own_authority};
use crate::support::*;

/// A name of the API server that only a [`Tunnel`] can reach. Its certificate is self-signed.
const REMOTE_NAME: &str = "api.invalid";

/// A cluster, and what a kubeconfig for it may hold.
struct Site {
    cluster: Cluster,
    /// The `cluster` of a kubeconfig that leads straight to the API server.
    local: Value,
    /// The `cluster` of a kubeconfig for [`REMOTE_NAME`].
    remote: Value,
    /// An administrator's token.
    token: String,
    /// An administrator's client certificate and its key, in PEM format.
    certificate: String,
    key: String,
    /// Holds the certificate for [`REMOTE_NAME`].
    folder: tempfile::TempDir,
}

/// A kubeconfig, and the environment in which it is used.
#[derive(Debug)]
struct Setup {
    kubeconfig: String,
    env: Vec<(&'static str, String)>,
}

impl Setup {
    fn env(mut self, name: &'static str, value: impl ToString) -> Self {
        self.env.push((name, value.to_string()));
        self
    }

    fn apply_to(&self, command: &mut Command) {
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .envs(self.env.clone());
    }
}

impl Site {
    /// One certificate is both the server's for [`REMOTE_NAME`] and the authority for clients.
    async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let authority_key = KeyPair::generate().unwrap();
        let authority = own_authority(REMOTE_NAME)
            .self_signed(&authority_key)
            .unwrap();
        let crt = folder.path().join("crt").display().to_string();
        let key = folder.path().join("key").display().to_string();
        fs::write(&crt, authority.pem()).unwrap();
        fs::write(&key, authority_key.serialize_pem()).unwrap();

        let client_key = KeyPair::generate().unwrap();
        let mut client = CertificateParams::default();
        client
            .distinguished_name
            .push(DnType::OrganizationName, "system:masters");
        let issuer = Issuer::new(own_authority(REMOTE_NAME), authority_key);
        let certificate = client.signed_by(&client_key, &issuer).unwrap();

        let client_flag = format!("--client-ca-file={crt}");
        let server_flag = format!("--tls-sni-cert-key={crt},{key}");
        let sandbox = Sandbox::empty_with(&[&client_flag, &server_flag])
            .await
            .unwrap();
        let cluster = Cluster::in_sandbox(sandbox, Masters(0), Workers(0)).await;
        cluster.apply_server_side(pristine_worker_pool()).await;

        let admin = fs::read(cluster.sandbox.plane.kubeconfig("admin")).unwrap();
        let admin: Value = serde_json::from_slice(&admin).unwrap();
        let remote_url = format!("https://{REMOTE_NAME}");
        Self {
            cluster,
            local: admin["clusters"][0]["cluster"].clone(),
            remote: json!({"server": remote_url, "certificate-authority": crt}),
            token: admin["users"][0]["user"]["token"].as_str().unwrap().into(),
            certificate: certificate.pem(),
            key: client_key.serialize_pem(),
            folder,
        }
    }

    fn setup(&self, cluster: &Value, user: Value) -> Setup {
        let kubeconfig = json!({
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": user}],
        });
        Setup {
            kubeconfig: self.cluster.write_json("kubeconfig", &kubeconfig),
            env: Vec::new(),
        }
    }

    fn with_user(&self, user: Value) -> Setup {
        self.setup(&self.local, user)
    }

    fn with_cluster(&self, cluster: &Value) -> Setup {
        self.setup(cluster, json!({"token": self.token}))
    }

    /// A user whose plugin prints `status`, and the file in which it notes what each run was told.
    fn plugin_user(&self, status: Value) -> (Value, String) {
        let api_version = "client.authentication.k8s.io/v1beta1";
        let reply = json!({"apiVersion": api_version, "kind": "ExecCredential", "status": status});
        let log = self.cluster.write_file("runs", "");
        let script = r#"printf '%s\n' "$KUBERNETES_EXEC_INFO" >> "$0"; printf %s "$REPLY""#;
        let exec = json!({
            "apiVersion": api_version,
            "command": "/bin/sh",
            "args": ["-c", script, log],
            "env": [{"name": "REPLY", "value": reply.to_string()}],
            "provideClusterInfo": true,
        });
        (json!({"exec": exec}), log)
    }

    /// Reads the pool `worker` with `oc`. Returns what was printed, as an error if it failed.
    async fn oc(&self, setup: &Setup) -> Result<String, String> {
        let mut command = Command::new(self.cluster.sandbox.plane.client_program());
        command
            .env_clear()
            .env("HOME", self.cluster.folder())
            .env("GOGC", "off");
        command.args([
            "get",
            "--raw",
            "/apis/machineconfiguration.openshift.io/v1/machineconfigpools/worker",
        ]);
        run(command, setup).await
    }

    /// Does the same with `kubectl mco`.
    async fn mco(&self, setup: &Setup) -> Result<String, String> {
        let mut command = self.cluster.sandbox.command("kubectl-mco").unwrap();
        // A relative path in a kubeconfig must not be taken from the working directory.
        command
            .args(["status", "worker"])
            .current_dir(self.folder.path());
        run(command, setup).await
    }

    async fn assert_accepted(&self, setup: Setup) {
        assert_eq!(self.oc(&setup).await.err(), None, "oc: {setup:?}");
        assert_eq!(self.mco(&setup).await.err(), None, "{setup:?}");
    }

    /// Both must refuse, and our message must have these words and no secret.
    async fn assert_refused(&self, setup: Setup, words: &str) {
        assert!(self.oc(&setup).await.is_err(), "oc: {setup:?}");
        let error = self.mco(&setup).await.unwrap_err();
        assert_contains(&error, words);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

async fn run(mut command: Command, setup: &Setup) -> Result<String, String> {
    setup.apply_to(&mut command);
    let mut command = tokio::process::Command::from(command);
    let output = command
        .stdin(std::process::Stdio::null())
        .output()
        .await
        .unwrap();
    if output.status.success() {
        Ok(printed_text(&output))
    } else {
        Err(printed_text(&output))
    }
}

fn with_field(object: &Value, key: &str, value: impl Into<Value>) -> Value {
    let mut object = object.clone();
    object[key] = value.into();
    object
}

/// What each run of a plugin was told, from the file of [`Site::plugin_user`]. Empties the file.
fn take_runs(log: &str) -> Vec<Value> {
    let text = fs::read_to_string(log).unwrap();
    fs::write(log, "").unwrap();
    let runs = serde_json::Deserializer::from_str(&text).into_iter();
    runs.map(Result::unwrap).collect()
}

#[tokio::test]
async fn a_kubeconfig_works_for_us_if_it_works_for_oc() {
    let site = Site::start().await;
    let proxy = Tunnel::start(site.cluster.sandbox.plane.address()).await;

    assert_files_are_merged(&site).await;
    assert_tokens_work(&site).await;
    assert_certificates_work(&site).await;
    assert_proxies_work(&site, &proxy).await;
    assert_plugins_work(&site).await;
    assert_failed_plugins_are_explained(&site).await;
    assert_the_programs_connect_in_the_same_way(&site, &proxy).await;
}

async fn assert_files_are_merged(site: &Site) {
    let blank = site
        .cluster
        .write_file("blank", "current-context: \"\"\nusers: null\n");
    let good = site.with_cluster(&site.local).kubeconfig;
    let wrong = site.with_user(json!({"token": "wrong"})).kubeconfig;
    let with_files = |kubeconfig: String| Setup {
        kubeconfig,
        env: Vec::new(),
    };

    site.assert_accepted(with_files(format!("missing::{blank}:{good}:{wrong}")))
        .await;

    let garbled = site.cluster.write_file("garbled", "users: [hunter2");
    let not_valid = "garbled\": it is not a valid kubeconfig";
    site.assert_refused(with_files(format!("{good}:{garbled}")), not_valid)
        .await;
}

async fn assert_tokens_work(site: &Site) {
    let file = site
        .cluster
        .write_file("token", format!("{}\n", site.token));
    let beside_kubeconfig = file.rsplit('/').next().unwrap();
    let from_template = json!({
        "tokenFile": beside_kubeconfig,
        "token": "",
        "username": "",
        "password": "",
        "client-certificate": "",
        "client-key-data": "",
        "as": "",
    });
    site.assert_accepted(site.with_user(from_template)).await;
    site.assert_accepted(site.with_user(json!({"tokenFile": file, "token": "stale"})))
        .await;

    let broken = site.with_user(json!({"token": "hunter2\nhunter2"}));
    site.assert_refused(broken, "the token has a line break")
        .await;
    let missing = site.with_user(json!({"tokenFile": "missing"}));
    site.assert_refused(missing, "cannot use its tokenFile")
        .await;
}

async fn assert_certificates_work(site: &Site) {
    // `openssl ecparam -genkey` puts the name of the curve before the key.
    let curve = "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n";
    let mut in_two_lines = BASE64_STANDARD.encode(&site.certificate);
    in_two_lines.insert(76, '\n');
    let user = json!({
        "client-certificate-data": in_two_lines,
        "client-key": site.cluster.write_file("key", format!("{curve}{}", site.key)),
    });
    site.assert_accepted(site.with_user(user)).await;

    let by_other_name = with_field(&site.remote, "server", site.local["server"].clone());
    site.assert_refused(site.with_cluster(&by_other_name), "UnknownIssuer")
        .await;
    let by_other_name = with_field(&by_other_name, "tls-server-name", REMOTE_NAME);
    site.assert_accepted(site.with_cluster(&by_other_name))
        .await;

    let no_authority = with_field(&site.local, "certificate-authority", "");
    site.assert_refused(site.with_cluster(&no_authority), "UnknownIssuer")
        .await;
    let authority_file = site.local["certificate-authority"].as_str().unwrap();
    let setup = site
        .with_cluster(&no_authority)
        .env("SSL_CERT_FILE", authority_file);
    site.assert_accepted(setup).await;
    let unverified = with_field(&no_authority, "insecure-skip-tls-verify", true);
    site.assert_accepted(site.with_cluster(&unverified)).await;
}

async fn assert_proxies_work(site: &Site, proxy: &Tunnel) {
    let address = proxy.address();
    site.assert_accepted(site.with_cluster(&site.local).env("HTTPS_PROXY", address))
        .await;
    assert_eq!(proxy.take_handshakes(), "");

    let remote = || site.with_cluster(&site.remote);
    let named_proxy = with_field(&site.remote, "proxy-url", format!("socks5://{address}"));
    for (setup, handshake) in [
        (
            remote()
                .env("https_proxy", address)
                .env("NO_PROXY", "a.invalid,"),
            "CONNECT api.invalid:443",
        ),
        (
            remote().env("HTTPS_PROXY", format!("http://u:%70@{address}")),
            "Basic dTpw",
        ),
        (
            remote().env("HTTPS_PROXY", format!("socks5://u:p@{address}")),
            "SOCKS u:p@api.invalid",
        ),
        (
            site.with_cluster(&named_proxy).env("NO_PROXY", "*"),
            "SOCKS api.invalid",
        ),
    ] {
        site.oc(&setup).await.unwrap();
        assert_contains(&proxy.take_handshakes(), handshake);
        site.mco(&setup).await.unwrap();
        assert_contains(&proxy.take_handshakes(), handshake);
    }
}

async fn assert_plugins_work(site: &Site) {
    let in_a_minute = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(59);
    for status in [
        json!({"token": site.token, "expirationTimestamp": in_a_minute.to_string()}),
        json!({"clientCertificateData": site.certificate, "clientKeyData": site.key}),
    ] {
        let (user, log) = site.plugin_user(status);
        let setup = site.with_user(user);

        site.oc(&setup).await.unwrap();
        let told_by_oc = &take_runs(&log)[0]["spec"];
        site.mco(&setup).await.unwrap();

        let runs = take_runs(&log);
        assert_eq!(runs.len(), 1);
        let told_by_us = &runs[0]["spec"];
        assert_eq!(told_by_us["interactive"], false);
        for key in ["server", "certificate-authority-data"] {
            assert_eq!(told_by_us["cluster"][key], told_by_oc["cluster"][key]);
        }
    }
}

async fn assert_failed_plugins_are_explained(site: &Site) {
    let with_plugin = |fields: Value| {
        let mut exec = fields;
        exec["apiVersion"] = json!("client.authentication.k8s.io/v1beta1");
        site.with_user(json!({"exec": exec}))
    };

    let missing = with_plugin(json!({"command": "absent", "installHint": "Ask the\nhelp desk"}));
    site.assert_refused(missing, r#""absent": it was not found; Ask the help desk"#)
        .await;
    let prompting = with_plugin(json!({"command": "/bin/sh", "interactiveMode": "Always"}));
    site.assert_refused(prompting, "standard input is not a terminal")
        .await;

    for (script, words) in [
        ("echo hunter2; exit 3", "exit status: 3"),
        ("echo hunter2; echo Log in first >&2", "Log in first"),
    ] {
        let failing = with_plugin(json!({"command": "/bin/sh", "args": ["-c", script]}));
        site.assert_refused(failing, words).await;
    }
}

async fn assert_the_programs_connect_in_the_same_way(site: &Site, proxy: &Tunnel) {
    let (user, log) = site.plugin_user(json!({"token": site.token}));
    let mut setup = site.setup(&site.remote, user);
    setup.kubeconfig.insert_str(0, "missing:");
    let setup = setup.env("HTTPS_PROXY", format!("socks5://{}", proxy.address()));
    let mut command = site
        .cluster
        .sandbox
        .command("machine-config-operator")
        .unwrap();
    setup.apply_to(command.arg("start"));

    let _operator = site.cluster.spawn(&mut command, "operator.log");

    site.cluster
        .wait_until_oc_succeeds(&["get", "machineconfigpool/master"])
        .await;
    assert_eq!(take_runs(&log).len(), 1);
}
