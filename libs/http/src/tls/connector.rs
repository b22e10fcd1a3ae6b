//! Adds TLS to ureq's connections. ureq's own connector cannot be given our [`Authorities`].

use std::io::{Read, Write};
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::Error;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport,
    TransportAdapter,
};

use super::{Authorities, crypto_provider};
use crate::url::without_brackets;

#[derive(Debug)]
pub(crate) struct TlsConnector {
    /// Without authorities of its own, a client loads the system's when it first needs them.
    pub(crate) authorities: Option<Arc<Authorities>>,
}

impl TlsConnector {
    fn client_config(&self) -> Result<ClientConfig, rustls::Error> {
        let authorities = self.authorities.clone().unwrap_or_else(Authorities::system);
        let config = ClientConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(authorities)
            .with_no_client_auth();
        Ok(config)
    }
}

impl<Plain: Transport> Connector<Plain> for TlsConnector {
    type Out = Either<Plain, TlsTransport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        plain: Option<Plain>,
    ) -> Result<Option<Self::Out>, Error> {
        let Some(plain) = plain else {
            return Ok(None);
        };
        if !details.needs_tls() {
            return Ok(Some(Either::A(plain)));
        }

        let host = without_brackets(details.uri.host().unwrap_or_default());
        let Ok(name) = ServerName::try_from(host.to_owned()) else {
            return Err(Error::Tls("the host's name is not valid"));
        };
        let mut connection = ClientConnection::new(Arc::new(self.client_config()?), name)?;

        let mut socket = TransportAdapter::new(plain.boxed(), details.current_time.clone());
        socket.set_timeout(details.timeout);
        connection.complete_io(&mut socket)?;

        let config = details.config;
        Ok(Some(Either::B(TlsTransport {
            stream: StreamOwned::new(connection, socket),
            buffers: LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size()),
        })))
    }
}

pub(crate) struct TlsTransport {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    /// The text before encryption and after decryption.
    buffers: LazyBuffers,
}

impl Transport for TlsTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..amount])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let bytes_read = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(bytes_read);
        Ok(bytes_read > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for TlsTransport {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("TlsTransport")
    }
}
