//! The keys, tokens and kubeconfigs of a new control plane.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

struct User {
    name: &'static str,
    group: &'static str,
}

const USERS: [User; 3] = [
    User {
        name: "admin",
        group: "system:masters",
    },
    // A second administrator, whose writes the audit log records.
    User {
        name: "standby",
        group: "system:masters",
    },
    // A user without any rights.
    User {
        name: "nobody",
        group: "nobody",
    },
];

pub(super) fn kubeconfig_path(folder: &Path, user: &str) -> PathBuf {
    folder.join(format!("{user}.kubeconfig"))
}

/// Writes all that an API server at `address` and its users need into `folder`.
pub(super) fn write_all(folder: &Path, address: SocketAddr) -> anyhow::Result<()> {
    // 10.0.0.1 is the address of the Service `kubernetes`, which pods use.
    let server_names = [
        "127.0.0.1".to_owned(),
        "10.0.0.1".to_owned(),
        address.ip().to_string(),
    ];
    let server_key = generate_key()?;
    let certificate = CertificateParams::new(server_names)?.self_signed(&server_key)?;
    fs::write(folder.join("server.crt"), certificate.pem())?;
    fs::write(folder.join("server.key"), server_key.serialize_pem())?;

    let service_account_key = generate_key()?;
    let private_key = service_account_key.serialize_pem();
    let public_key = service_account_key.public_key_pem();
    fs::write(folder.join("accounts.key"), &private_key)?;
    fs::write(folder.join("accounts.pub"), public_key)?;

    let mut token_file = String::new();
    for User { name, group } in USERS {
        // Any user of this machine can reach the port, so a token must not be guessable.
        // The private key is a secret that we have already.
        let token = hex::encode(Sha256::digest(format!("{name}{private_key}")));
        token_file += &format!("{token},{name},{name},{group}\n");

        let kubeconfig = kubeconfig(folder, address, name, &token);
        fs::write(kubeconfig_path(folder, name), kubeconfig.to_string())?;
    }
    fs::write(folder.join("tokens.csv"), token_file)?;
    Ok(())
}

/// The tests open thousands of connections, and a handshake costs far less on P-256 than on P-384.
fn generate_key() -> anyhow::Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

fn kubeconfig(folder: &Path, address: SocketAddr, user: &str, token: &str) -> Value {
    let cluster = json!({
        "server": format!("https://{address}"),
        "certificate-authority": folder.join("server.crt"),
    });
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "local",
        "clusters": [{"name": "local", "cluster": cluster}],
        "users": [{"name": user, "user": {"token": token}}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": user}}],
    })
}
