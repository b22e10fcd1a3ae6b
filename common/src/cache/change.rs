//! What a watch tells its reader.

/// One event of a watch.
///
/// A watch first gives `Listed` for each object and then `Synced`. `Applied` and `Deleted` follow
/// as objects change. `Lost` can come at any point, and the sequence then starts again.
#[derive(Debug)]
pub enum Change<K> {
    /// The watch has failed, so the objects received so far may be out of date.
    Lost,
    /// One object of a list.
    Listed(K),
    /// The list is complete. An object that was not in it no longer exists.
    Synced,
    /// An object was created or changed.
    Applied(K),
    /// An object was deleted.
    Deleted(K),
}
