/* Ordinary IPv4, for programs that know nothing of BIER.
 *
 * The first switch adds BIER, to unicast as well, and the last removes it. So transit switches hold
 * neither groups nor addresses, and IPv4 gets ECMP, fast reroute and loop-free updates from BIER.
 * The packet itself is untouched, TTL included: to a host the fabric is one link.
 */

const bit<8>  IMPOSED_TTL      = 255;
const bit<32> NEXT_SET_SESSION = 1;
const bit<32> INGRESS_CLONE    = 1;

control Impose(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action impose(in bfr_id_t bfir_id, in bit<8> si, in bits_t receivers) {
        hdr.ethernet.ethertype = ETHERTYPE_BIER;
        hdr.bier = {
            length = LENGTH_256, sub_domain = 0, si = si, tc_s = 1, ttl = IMPOSED_TTL,
            nibble_version_bsl = (bit<12>) LENGTH_256,
            entropy = (bit<20>) (hdr.scratch.ipv4[63:32] + (hdr.scratch.ip_dst << 1)),
            oam_rsv_dscp_proto = (bit<16>) BIER_PROTO_IPV4, bfir_id = bfir_id, bits = receivers
        };
    }

    // The host's rank is its address less `origin`, so a run of addresses needs few entries.
    @name(".to_rank") action to_rank(bfr_id_t bfir_id, bit<32> origin) {
        impose(bfir_id, SI_OF(hdr.scratch.ip_dst - origin), BIT_OF(hdr.scratch.ip_dst - origin));
    }

    @name(".addresses") table addresses {
        key = { hdr.scratch.ip_dst : lpm @name("address"); }
        actions = { to_rank; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 4096;
    }

    @name(".to_members") action to_members(bfr_id_t bfir_id, bits_t members) {
        impose(bfir_id, meta.group_si, members);
    }

    // RFC 8279 section 3: one copy for each SI. A clone of the bare packet comes back for the next.
    @name(".to_members_and_on") action to_members_and_on(bfr_id_t bfir_id, bits_t members) {
        to_members(bfir_id, members);
        clone_preserving_field_list(CloneType.I2E, NEXT_SET_SESSION, PRESERVED);
    }

    @name(".groups") table groups {
        key = {
            hdr.scratch.ip_dst : exact @name("group");
            meta.group_si      : exact @name("si");
        }
        actions = { to_members; to_members_and_on; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 4096;
    }

    apply {
        hdr.scratch.ip_dst = (bit<32>) hdr.scratch.ipv4;
        if (meta.group_si == 0) {
            meta.entry_port = std.ingress_port;
        }
        if (hdr.scratch.ip_dst >> 28 != 0xE) {
            if (addresses.apply().miss) {
                DROP(UNKNOWN_ADDRESS);
            }
        } else if (groups.apply().miss) {
            DROP(UNKNOWN_GROUP);
        } else if (hdr.bier.bits == 0) {
            mark_to_drop(std);  // no member in this SI, so nothing is lost
            exit;
        }
    }
}

control NextSet(inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (std.instance_type == INGRESS_CLONE) {
            meta.group_si = meta.group_si + 1;
            recirculate_preserving_field_list(PRESERVED);
        }
    }
}

control Dispose(inout headers_t hdr, in metadata_t meta, inout standard_metadata_t std) {
    @name(".set_mac") action set_mac(mac_t mac) {
        hdr.ethernet.dst = mac;
    }

    @name(".macs") table macs {
        key = { std.egress_port : exact @name("port"); }
        actions = { set_mac; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 64;
    }

    apply {
        if (std.egress_port == meta.entry_port) {
            mark_to_drop(std);  // a member that sends has had its copy from its own kernel
        } else {
            hdr.ethernet.ethertype = ETHERTYPE_IPV4;
            hdr.bier.setInvalid();
            hdr.bier128.setInvalid();
            hdr.bier64.setInvalid();
            if (hdr.ethernet.dst >> 24 != 0x01005E) {  // RFC 1112 section 6.4: not a group's MAC
                macs.apply();
            }
        }
    }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}
