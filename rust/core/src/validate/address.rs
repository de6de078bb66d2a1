//! IP addresses, public or not.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub fn public_ip(value: &str) -> bool {
    is_public(value) == Some(true)
}

/// Any address that is not public: private, loopback, link-local, multicast, documentation.
pub fn private_ip(value: &str) -> bool {
    is_public(value) == Some(false)
}

fn is_public(value: &str) -> Option<bool> {
    Some(match value.parse::<IpAddr>().ok()?.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    })
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    !matches!(
        address.octets(),
        [0 | 10 | 127 | 224.., ..]
            | [100, 64..=127, ..]
            | [169, 254, ..]
            | [172, 16..=31, ..]
            | [192, 0, 0 | 2, _]
            | [192, 168, ..]
            | [198, 18 | 19, ..]
            | [198, 51, 100, _]
            | [203, 0, 113, _]
    )
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    !matches!(
        address.segments(),
        [0 | 0xfc00.., ..] | [0x100, 0, 0, 0, ..] | [0x2001, 0xdb8, ..] | [0x3fff, 0..=0xfff, ..]
    )
}
