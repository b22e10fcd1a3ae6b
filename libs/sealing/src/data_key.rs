//! The key of one value of one Secret.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use crypto_secretbox::aead::rand_core::RngCore;
use crypto_secretbox::aead::{Aead, AeadCore, KeyInit, OsRng};
use crypto_secretbox::{Key, Nonce, XSalsa20Poly1305};

use crate::Undecipherable;

/// A value is padded to a multiple of this, so that its ciphertext does not tell how long a
/// password is.
const PADDING_BLOCK: usize = 256;
/// The padding is this byte, and then zeros.
const PADDING_START: u8 = 0x80;

/// A name for a value that says nothing about it.
pub fn new_version() -> String {
    let mut bytes = [0; 16];
    OsRng.fill_bytes(&mut bytes);
    hex::encode(bytes)
}

/// The key that one value is encrypted with.
#[derive(Clone, PartialEq)]
pub struct DataKey(Key);

impl DataKey {
    /// A new random key.
    pub fn generate() -> Self {
        Self(XSalsa20Poly1305::generate_key(OsRng))
    }

    /// The key that [`Self::as_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Undecipherable> {
        let key = Key::from_exact_iter(bytes.iter().copied());
        key.map(Self).ok_or(Undecipherable)
    }

    /// The key's bytes, which may be stored only in a Secret.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Encrypts a value, and returns the result in base64.
    pub fn encrypt(&self, value: &[u8]) -> Result<String, Undecipherable> {
        let mut padded = value.to_vec();
        padded.push(PADDING_START);
        padded.resize(padded.len().next_multiple_of(PADDING_BLOCK), 0);

        let nonce = XSalsa20Poly1305::generate_nonce(OsRng);
        let encrypted = XSalsa20Poly1305::new(&self.0)
            .encrypt(&nonce, padded.as_slice())
            .map_err(|_| Undecipherable)?;
        Ok(BASE64.encode([&nonce[..], &encrypted].concat()))
    }

    /// The value that [`Self::encrypt`] was given.
    pub fn decrypt(&self, ciphertext: &str) -> Result<Vec<u8>, Undecipherable> {
        let bytes = BASE64.decode(ciphertext).map_err(|_| Undecipherable)?;
        let (nonce, encrypted) = bytes
            .split_at_checked(XSalsa20Poly1305::NONCE_SIZE)
            .ok_or(Undecipherable)?;
        let mut value = XSalsa20Poly1305::new(&self.0)
            .decrypt(Nonce::from_slice(nonce), encrypted)
            .map_err(|_| Undecipherable)?;

        let length = value.iter().rposition(|byte| *byte == PADDING_START);
        value.truncate(length.ok_or(Undecipherable)?);
        Ok(value)
    }
}

/// The key's bytes stay out of every log.
impl fmt::Debug for DataKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("DataKey")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_comes_back_whatever_its_last_bytes_are() {
        let key = DataKey::generate();
        for value in [
            &b""[..],
            b"token",
            b"\x80",
            b"\x80\0\0",
            &[0; 255],
            &[0x80; 256],
        ] {
            assert_eq!(key.decrypt(&key.encrypt(value).unwrap()).unwrap(), value);
        }
    }

    #[test]
    fn a_ciphertext_does_not_tell_the_length_of_a_short_value() {
        let key = DataKey::generate();
        let short = key.encrypt(b"1").unwrap();
        assert_eq!(short.len(), key.encrypt(&[b'x'; 200]).unwrap().len());
    }

    #[test]
    fn another_key_opens_nothing_and_neither_does_the_right_one_after_damage() {
        let key = DataKey::generate();
        let ciphertext = key.encrypt(b"token").unwrap();
        assert_eq!(
            DataKey::generate().decrypt(&ciphertext),
            Err(Undecipherable)
        );
        for damaged in ["", "AAAA", "not base64", &ciphertext[4..]] {
            assert_eq!(key.decrypt(damaged), Err(Undecipherable));
        }
    }
}
