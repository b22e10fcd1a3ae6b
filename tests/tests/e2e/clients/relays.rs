//! A proxy and a TLS server. Each passes every connection on to one address on loopback.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, Certificate, CertificateParams, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// Describes a certificate that is its own authority, as `openssl req -x509` makes it.
pub(super) fn own_authority(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

/// Puts TLS with a self-signed certificate in front of a plain server.
pub(crate) struct TlsFront {
    listener: Listener,
    certificate: Certificate,
}

impl TlsFront {
    pub(crate) async fn start(name: &str, backend: SocketAddr) -> Self {
        Self::start_on(LOOPBACK, name, backend).await
    }

    /// `ip` is this machine's address on a network that the test has made.
    pub(crate) async fn start_on(ip: IpAddr, name: &str, backend: SocketAddr) -> Self {
        let key = KeyPair::generate().unwrap();
        let certificate = own_authority(name).self_signed(&key).unwrap();
        let key = PrivateKeyDer::from_pem_slice(key.serialize_pem().as_bytes()).unwrap();
        let config = ServerConfig::builder_with_provider(mco_web::crypto_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key);
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));

        let listener = Listener::start(ip, move |client| {
            let handshake = acceptor.accept(client);
            async move { relay(handshake.await?, backend).await }
        });
        Self {
            listener: listener.await,
            certificate,
        }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.listener.address
    }

    /// The server's certificate in PEM format.
    pub(crate) fn certificate(&self) -> String {
        self.certificate.pem()
    }
}

/// A proxy that speaks both SOCKS5 and HTTP's `CONNECT`. Whichever host a client asks for, it is
/// connected to the backend. So a test can use a name that is not loopback, and never resolve it.
pub(super) struct Tunnel {
    listener: Listener,
    handshakes: Arc<Mutex<String>>,
}

impl Tunnel {
    pub(super) async fn start(backend: SocketAddr) -> Self {
        let handshakes = Arc::new(Mutex::new(String::new()));
        let shared = handshakes.clone();
        let listener = Listener::start(LOOPBACK, move |mut client| {
            let handshakes = shared.clone();
            async move {
                let handshake = match client.read_u8().await? {
                    SOCKS_VERSION => accept_socks(&mut client).await?,
                    first_byte => accept_connect(&mut client, first_byte).await?,
                };
                handshakes.lock().unwrap().push_str(&handshake);
                relay(client, backend).await
            }
        });
        Self {
            listener: listener.await,
            handshakes,
        }
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.listener.address
    }

    /// What clients have said to the proxy itself since the last call.
    pub(super) fn take_handshakes(&self) -> String {
        std::mem::take(&mut self.handshakes.lock().unwrap())
    }
}

const SOCKS_VERSION: u8 = 5;
const SOCKS_NO_LOGIN: u8 = 0;
const SOCKS_PASSWORD: u8 = 2;

/// Returns `SOCKS <user>:<password>@<host>`, with the login only if the client offers one.
async fn accept_socks(client: &mut TcpStream) -> io::Result<String> {
    let methods = read_counted(client).await?;
    let mut login = String::new();
    if methods.as_bytes().contains(&SOCKS_PASSWORD) {
        client.write_all(&[SOCKS_VERSION, SOCKS_PASSWORD]).await?;
        let version = client.read_u8().await?;
        let user = read_counted(client).await?;
        login = format!("{user}:{}@", read_counted(client).await?);
        client.write_all(&[version, 0]).await?;
    } else {
        client.write_all(&[SOCKS_VERSION, SOCKS_NO_LOGIN]).await?;
    }

    let _version_command_and_address_type = client.read_u32().await?;
    let host = read_counted(client).await?;
    let _port = client.read_u16().await?;
    let success_from_no_address = [SOCKS_VERSION, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    client.write_all(&success_from_no_address).await?;
    Ok(format!("SOCKS {login}{host}"))
}

/// Reads a byte that gives a length, and then that much text.
async fn read_counted(client: &mut TcpStream) -> io::Result<String> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Returns the request with its headers.
async fn accept_connect(client: &mut TcpStream, first_byte: u8) -> io::Result<String> {
    let mut request = String::from(char::from(first_byte));
    while !request.ends_with("\r\n\r\n") {
        request.push(client.read_u8().await?.into());
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    Ok(request)
}

async fn relay(mut client: impl AsyncRead + AsyncWrite + Unpin, to: SocketAddr) -> io::Result<()> {
    let mut backend = TcpStream::connect(to).await?;
    copy_bidirectional(&mut client, &mut backend).await?;
    Ok(())
}

/// Serves each connection to a free port, until it is dropped.
struct Listener {
    address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

impl Listener {
    async fn start<F>(ip: IpAddr, serve: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let socket = TcpListener::bind((ip, 0)).await.unwrap();
        let address = socket.local_addr().unwrap();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = socket.accept().await {
                connections.spawn(serve(client));
            }
        });
        Self {
            address,
            _task: AbortOnDropHandle::new(task),
        }
    }
}
