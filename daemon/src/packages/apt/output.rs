//! Reads what dpkg and apt print.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use mco_crds::{PackageVersions, Updates};

use crate::packages::backend::Relations;
use crate::packages::change::Move;
use crate::packages::inventory::{Installed, Progress};

/// Has `dpkg-query` or `dpkg-deb` print one [`Record`] on each line.
pub(super) const RECORD_FORMAT: &str = "--showformat=${Package}\t${Architecture}\t${Version}\t\
                                        ${Status}\t${Pre-Depends},${Depends}\t${Provides}\n";

/// A package in dpkg's database or in a file.
pub(super) struct Record {
    pub(super) name: String,
    pub(super) version: String,
    architecture: String,
    is_held: bool,
    /// `None` if the package is not installed. It may have left its config files.
    pub(super) progress: Option<Progress>,
    pub(super) relations: Relations,
}

impl Record {
    pub(super) fn into_entry(self) -> Option<(String, Installed)> {
        let installed = Installed {
            version: self.version,
            older_versions: Vec::new(),
            architecture: self.architecture,
            is_held: self.is_held,
            progress: self.progress?,
        };
        Some((self.name, installed))
    }
}

/// `native` is the host's architecture.
pub(super) fn parse_records(text: &str, native: &str) -> Vec<Record> {
    let records = text.lines().filter_map(|line| parse_record(line, native));
    records.collect()
}

fn parse_record(line: &str, native: &str) -> Option<Record> {
    let [package, architecture, version, status, depends, provides] =
        line.split('\t').collect_array()?;

    let mut name = package.to_owned();
    if architecture != native && architecture != "all" {
        name = format!("{package}:{architecture}");
    }
    let mut provides = names_in(provides);
    provides.insert(package.to_owned());

    // A status has three words, as in "hold ok installed".
    let progress = match status.split(' ').collect_array() {
        None | Some([_, _, "not-installed" | "config-files"]) => None,
        Some([_, "reinstreq", _] | [_, _, "half-installed"]) => Some(Progress::HalfInstalled),
        Some([_, _, "installed"]) => Some(Progress::Complete),
        Some(_) => Some(Progress::Unconfigured),
    };
    Some(Record {
        name,
        version: version.to_owned(),
        architecture: architecture.to_owned(),
        is_held: status.starts_with("hold "),
        progress,
        relations: Relations {
            needs: names_in(depends),
            provides,
        },
    })
}

/// The names in a field such as `libc6 (>= 2.38), python3:any | pypy`.
fn names_in(field: &str) -> BTreeSet<String> {
    let entries = field.split([',', '|']).map(str::trim);
    let names = entries.filter_map(|entry| entry.split([' ', ':', '(']).next());
    names
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Reads the lines of a simulation, such as `Inst tool [1.0] (1.1 Debian:13 [all])` and
/// `Remv tool [1.0]`.
pub(super) fn parse_moves(text: &str) -> Vec<Move> {
    let mut moves: BTreeMap<String, Move> = BTreeMap::new();
    for one_move in text.lines().filter_map(parse_move) {
        // To get around a conflict, apt may remove a package and install it again later.
        match moves.get_mut(&one_move.name) {
            Some(earlier) => earlier.to = one_move.to,
            None => {
                moves.insert(one_move.name.clone(), one_move);
            }
        }
    }
    moves.into_values().collect()
}

fn parse_move(line: &str) -> Option<Move> {
    let mut words = line.split(' ').peekable();
    let action = words.next()?;
    let name = words.next()?.to_owned();
    let from = words.next_if(|word| word.starts_with('['));
    let from = from.map(|word| word.trim_matches(['[', ']']).to_owned());
    let to = match action {
        "Inst" => Some(words.next()?.strip_prefix('(')?.to_owned()),
        "Remv" => None,
        _ => return None,
    };
    Some(Move { name, from, to })
}

/// Reads the lines of a failed simulation that are like
/// ` tool : Depends: lib (= 1.0) but 1.1 is to be installed`.
pub(super) fn parse_exact_needs(text: &str) -> PackageVersions {
    let mut needs = PackageVersions::new();
    for line in text.lines() {
        if let Some((_, need)) = line.split_once("Depends: ")
            && let Some([name, "(=", version]) = need.split(' ').next_array()
        {
            needs.insert(name.to_owned(), version.trim_end_matches(')').to_owned());
        }
    }
    needs
}

/// What `apt-cache policy` says of one package.
#[derive(Default)]
pub(super) struct Offers {
    /// The version that apt would choose, given the priorities of the repositories and the host's pins.
    candidate: String,
    /// The newest comes first.
    versions: Vec<Offer>,
}

#[derive(Default)]
struct Offer {
    version: String,
    is_installed: bool,
    /// The host has a pin against this version.
    is_forbidden: bool,
    /// Ubuntu gives some updates to a growing share of its hosts, and stops if they turn out badly.
    is_phased: bool,
    is_in_repository: bool,
    is_security_update: bool,
}

impl Offers {
    /// The versions that can be downloaded.
    pub(super) fn available(&self) -> impl Iterator<Item = &str> {
        let offers = self.versions.iter().filter(|offer| offer.is_in_repository);
        offers.map(|offer| offer.version.as_str())
    }

    pub(super) fn is_available(&self, version: &str) -> bool {
        self.available().any(|offered| offered == version)
    }

    pub(super) fn newer(&self) -> Vec<String> {
        let offers = self.newer_offers();
        offers.map(|offer| offer.version.clone()).collect()
    }

    /// The newest update of this kind that is no newer than apt's own choice.
    pub(super) fn update(&self, kind: Updates) -> Option<&str> {
        let newer = self.newer_offers();
        let allowed = newer.skip_while(|offer| offer.version != self.candidate);
        let mut allowed = allowed.filter(|offer| !offer.is_phased);
        let update = allowed.find(|offer| kind == Updates::All || offer.is_security_update)?;
        Some(&update.version)
    }

    fn newer_offers(&self) -> impl Iterator<Item = &Offer> {
        let newer = self.versions.iter().take_while(|offer| !offer.is_installed);
        newer.filter(|offer| !offer.is_forbidden)
    }
}

/// The test below shows the format.
pub(super) fn parse_policy(text: &str) -> BTreeMap<String, Offers> {
    let mut packages: Vec<(String, Offers)> = Vec::new();
    for line in text.lines() {
        if !line.starts_with(' ') {
            let name = line.trim_end_matches(':').to_owned();
            packages.push((name, Offers::default()));
        } else if let Some((_, offers)) = packages.last_mut() {
            read_policy_line(line, offers);
        }
    }
    packages.into_iter().collect()
}

fn read_policy_line(line: &str, offers: &mut Offers) {
    let words = Vec::from_iter(line.split_whitespace());
    // A version begins in the sixth column, and the lines for its sources are indented further.
    let is_source = line.starts_with("      ");
    let is_version = line.starts_with("     ") || line.starts_with(" *** ");

    match words.as_slice() {
        ["Candidate:", version] => offers.candidate = (*version).to_owned(),
        [_priority, _address, suite, ..] if is_source => {
            if let Some(offer) = offers.versions.last_mut() {
                offer.is_in_repository = true;
                offer.is_security_update |= suite.contains("security");
            }
        }
        _ if is_source => {}
        ["***", version, ..] => offers.versions.push(Offer {
            version: (*version).to_owned(),
            is_installed: true,
            ..Offer::default()
        }),
        [version, priority, ..] if is_version => offers.versions.push(Offer {
            version: (*version).to_owned(),
            is_forbidden: priority.starts_with('-'),
            is_phased: line.contains("(phased"),
            ..Offer::default()
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLICY: &str = "\
tool:i386:
  Installed: 1.0-1
  Candidate: 1.4-1
  Version table:
     2.0-1~bpo 100
        100 http://example.com/os stable-backports/main i386 Packages
     1.4-1 500 (phased 20%)
        500 http://example.com/os stable-updates/main i386 Packages
     1.3-1 500
        500 http://example.com/security-mirror stable-updates/main i386 Packages
     1.2-1 -1
        500 http://example.com/os stable-security/main i386 Packages
     1.1-1 500
        500 http://example.com/os stable-security/main i386 Packages
 *** 1.0-1 100
        100 /var/lib/dpkg/status
     0.9-1 500
       1001 http://example.com/os stable-security/main i386 Packages
current:
  Installed: 1.0-1
  Candidate: 1.0-1
  Version table:
     2.0-1 100
        100 http://example.com/os next-security/main amd64 Packages
 *** 1.0-1 500
        500 http://example.com/os stable/main amd64 Packages
        100 /var/lib/dpkg/status
";

    #[test]
    fn an_update_respects_pins_phasing_and_the_priorities_of_repositories() {
        let offers = parse_policy(POLICY);
        let tool = &offers["tool:i386"];

        assert_eq!(tool.update(Updates::All), Some("1.3-1"));
        assert_eq!(tool.update(Updates::Security), Some("1.1-1"));
        assert_eq!(tool.newer(), ["2.0-1~bpo", "1.4-1", "1.3-1", "1.1-1"]);
        assert!(!tool.available().contains("1.0-1"));
        assert!(offers["current"].available().contains("1.0-1"));
        assert_eq!(offers["current"].update(Updates::All), None);
        assert_eq!(offers["current"].update(Updates::Security), None);
    }

    #[test]
    fn a_simulation_gives_one_move_for_each_package() {
        let text = "Reading package lists...\n\
                    Remv old [1-1] [tool:amd64 ]\n\
                    Remv again [1-1]\n\
                    Inst lib (2:1-1 Debian:13/stable [all]) []\n\
                    Inst tool:i386 [1.0-1] (1.1-1 Debian:13/stable [i386])\n\
                    Inst again (2-1 Debian:13/stable [all])\n\
                    Conf lib (2:1-1 Debian:13/stable [all])\n";

        let moves = parse_moves(text).iter().join(", ");

        let expected = "change again from 1-1 to 2-1, install lib 2:1-1, remove old, \
                        change tool:i386 from 1.0-1 to 1.1-1";
        assert_eq!(moves, expected);
    }

    #[test]
    fn a_record_has_its_state_and_every_alternative_that_it_needs() {
        let text = "a\tamd64\t1\thold ok half-configured\tb (>= 1),c:any | d\te (= 2)\n\
                    a\ti386\t1\tdeinstall ok config-files\t,\t\n";

        let [native, foreign] = &parse_records(text, "amd64")[..] else {
            panic!("there are two records");
        };

        assert!(native.is_held);
        assert_eq!(native.progress, Some(Progress::Unconfigured));
        assert_eq!(native.relations.needs.iter().join(" "), "b c d");
        assert_eq!(native.relations.provides.iter().join(" "), "a e");
        assert_eq!((foreign.name.as_str(), foreign.progress), ("a:i386", None));
    }
}
