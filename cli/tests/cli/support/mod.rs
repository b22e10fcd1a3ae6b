//! What the tests are written with. A test saves files in a folder, and runs the CLI there:
//!
//! ```text
//! let folder = Folder::new();
//! folder.save_list("a.json", &[file_config("50-motd", "/etc/motd", 0o644, "hello")]);
//!
//! folder.mco("render -f a.json").assert_exit(0).assert_prints(&["/etc/motd"]);
//! ```

mod folder;
mod manifests;
mod output;

pub(crate) use self::folder::{BINARY, Folder, all_examples, examples};
pub(crate) use self::manifests::{
    ROLE_LABEL, acm_policy, config_map, custom_pool, file_config, generator, ignition_config,
    kernel_argument_config, kubelet_config, machine_config, node_config, object, object_of, secret,
};
pub(crate) use self::output::{Output, run};
