//! Arguments that name an object in the cluster where a path could also stand.

use std::path::Path;

use mco_manifests::Kind;

const GROUP_SUFFIX: &str = ".machineconfiguration.openshift.io";

/// The kind and the name of an object.
pub(crate) struct ObjectReference<'a> {
    pub(crate) kind: Kind,
    pub(crate) name: &'a str,
}

impl<'a> ObjectReference<'a> {
    /// Parses `mc/NAME`, `mcp/NAME`, `nodeconfig/NAME`, `kubeletconfig/NAME` and `ctrcfg/NAME`, and
    /// the long forms that `oc get -o name` prints. An existing file of that name takes precedence.
    pub(crate) fn parse(argument: &'a Path) -> Option<Self> {
        let (resource, name) = unless_file_exists(argument)?.split_once('/')?;
        if name.is_empty() || name.contains('/') {
            return None;
        }

        let singular = resource
            .trim_end_matches(GROUP_SUFFIX)
            .trim_end_matches('s');
        let kind = match singular {
            "mc" | "machineconfig" => Kind::MachineConfig,
            "mcp" | "machineconfigpool" => Kind::MachineConfigPool,
            "nodeconfig" | "nodeconfig.mco-rs.dev" | "nodeconfigs.mco-rs.dev" => Kind::NodeConfig,
            "kubeletconfig" => Kind::KubeletConfig,
            "ctrcfg" | "containerruntimeconfig" => Kind::ContainerRuntimeConfig,
            _ => return None,
        };
        Some(Self { kind, name })
    }

    /// Like [`Self::parse`], but also takes a rendered config's name, which is clear without `mc/`.
    pub(crate) fn parse_allowing_rendered_name(argument: &'a Path) -> Option<Self> {
        if let Some(reference) = Self::parse(argument)
            && matches!(
                reference.kind,
                Kind::MachineConfig | Kind::MachineConfigPool
            )
        {
            return Some(reference);
        }

        let name = unless_file_exists(argument)?;
        let has_file_extension = name.contains('.');
        if !name.starts_with("rendered-") || has_file_extension {
            return None;
        }
        let kind = Kind::MachineConfig;
        Some(Self { kind, name })
    }
}

fn unless_file_exists(argument: &Path) -> Option<&str> {
    if argument.exists() {
        return None;
    }
    argument.to_str()
}

/// An argument that is either a pool's name, or `node/NAME`.
pub(crate) enum PoolOrNode<'a> {
    Pool(&'a str),
    Node(&'a str),
}

impl<'a> PoolOrNode<'a> {
    pub(crate) fn parse(argument: &'a str) -> anyhow::Result<Self> {
        match argument.split_once('/') {
            None => Ok(Self::Pool(argument)),
            Some(("mcp", name)) => Ok(Self::Pool(name)),
            Some(("node" | "nodes" | "no", name)) => Ok(Self::Node(name)),
            Some(_) => {
                anyhow::bail!("{argument:?} is neither a pool nor a node; write POOL or node/NAME")
            }
        }
    }
}
