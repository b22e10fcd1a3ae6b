//! The parts of a systemd unit's name, which has the form `prefix.type` or `prefix@instance.type`.

pub(super) struct UnitName<'a> {
    /// The whole name but for the type.
    pub(super) stem: &'a str,
    pub(super) prefix: &'a str,
    /// The text after the `@`, if there is one. It is empty in a template such as `getty@.service`.
    pub(super) instance: Option<&'a str>,
    /// Such as `service` or `socket`.
    pub(super) unit_type: &'a str,
}

impl<'a> UnitName<'a> {
    pub(super) fn parse(name: &'a str) -> Self {
        let (stem, unit_type) = name.rsplit_once('.').unwrap_or((name, ""));
        let mut parsed = Self {
            stem,
            prefix: stem,
            instance: None,
            unit_type,
        };
        if let Some((prefix, instance)) = stem.split_once('@') {
            parsed.prefix = prefix;
            parsed.instance = Some(instance);
        }
        parsed
    }

    pub(super) fn is_template(&self) -> bool {
        self.instance == Some("")
    }

    /// The name with the same prefix and type, and this instance.
    pub(super) fn with_instance(&self, instance: &str) -> String {
        format!("{}@{instance}.{}", self.prefix, self.unit_type)
    }
}

/// The template of a unit that is an instance of one: `getty@.service` for `getty@tty1.service`.
pub fn template_of(unit: &str) -> Option<String> {
    let name = UnitName::parse(unit);
    if name.instance.is_none() || name.is_template() {
        return None;
    }
    Some(name.with_instance(""))
}
