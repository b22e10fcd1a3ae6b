//! Gets the keys to a config's secrets from the controller. `mco_sealing` describes the exchange.

use anyhow::{Context, bail};
use mco_sealing::{Answer, DataKeys, RequestKey};

use super::annotations::AnnotatedNode;

/// How far the exchange for one config has come. It is only ever in memory.
#[derive(Default)]
pub(super) enum KeyExchange {
    #[default]
    NotBegun,
    Requested {
        config: String,
        key: RequestKey,
    },
    Answered {
        config: String,
        keys: DataKeys,
    },
}

impl KeyExchange {
    /// The keys that the node has for its desired config. A refusal ends the exchange, so that the next
    /// try at the update asks again.
    pub(super) fn keys_for(&mut self, node: &AnnotatedNode) -> anyhow::Result<DataKeys> {
        match std::mem::take(self) {
            Self::Requested { config, key } if config == node.desired => {
                let answer = Answer::to(
                    &key.request(),
                    node.key_answer.as_deref().unwrap_or_default(),
                );
                *self = match answer {
                    Some(answer) => Self::Answered {
                        config,
                        keys: open(&key, answer)?,
                    },
                    None => Self::Requested { config, key },
                };
            }
            Self::Answered { config, keys } if config == node.desired => {
                *self = Self::Answered { config, keys }
            }
            _ => {}
        }
        match self {
            Self::Answered { keys, .. } => Ok(keys.clone()),
            _ => Ok(DataKeys::new()),
        }
    }

    /// The request to put on the node, whose desired config needs keys that it does not have.
    pub(super) fn request_for(&mut self, node: &AnnotatedNode) -> anyhow::Result<String> {
        let key = match std::mem::take(self) {
            Self::NotBegun => RequestKey::generate(),
            Self::Requested { key, .. } => key,
            Self::Answered { config, .. } => {
                bail!("the controller's answer lacks a key that {config} needs")
            }
        };
        let request = key.request();
        let config = node.desired.clone();
        *self = Self::Requested { config, key };
        Ok(request)
    }
}

fn open(key: &RequestKey, answer: Answer) -> anyhow::Result<DataKeys> {
    if let Some(refusal) = answer.refusal {
        bail!("the controller refuses this node the config's secrets: {refusal}");
    }
    key.open(&answer.keys)
        .context("cannot open the controller's answer to the request for keys")
}
