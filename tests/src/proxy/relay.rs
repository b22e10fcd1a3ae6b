//! Relays TCP connections, and can make them go silent as a firewall does when it forgets them.

use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

/// A relay that accepts connections until it is dropped.
pub(super) struct Relay {
    address: SocketAddr,
    silence: watch::Sender<()>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub(super) async fn start(server: SocketAddr) -> anyhow::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let silence = watch::Sender::new(());
        Ok(Self {
            address: listener.local_addr()?,
            silence: silence.clone(),
            _task: AbortOnDropHandle::new(tokio::spawn(accept(listener, server, silence))),
        })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(super) fn silence_open_connections(&self) {
        self.silence.send_replace(());
    }
}

async fn accept(listener: TcpListener, server: SocketAddr, silence: watch::Sender<()>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        connections.spawn(relay(client, server, silence.subscribe()));
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(
    mut client: TcpStream,
    server: SocketAddr,
    mut silence: watch::Receiver<()>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => return Ok(()),
        _ = silence.changed() => {}
    }

    // The connection stays open until the client gives it up.
    tokio::io::copy(&mut client, &mut tokio::io::sink()).await?;
    Ok(())
}
