/* Bytes to headers, and back. */

// Places in the 32 bytes after a bitstring, if they are IPv4, UDP and the start of a MultiWrite.
// Selecting on masks of one value spares the metadata field that p4c makes for each slice.
#define PEEK(version_ihl, fragment_offset, protocol, dst_port, count) ( \
    (bits_t) version_ihl << 248 | (bits_t) fragment_offset << 192 | (bits_t) protocol << 176 | \
    (bits_t) dst_port << 64 | (bits_t) count)

const bits_t COUNT           = PEEK(0, 0, 0, 0, 0xFFFF);
const bits_t MULTIWRITE      = PEEK(0x45, 0, IP_PROTO_UDP, MULTIWRITE_PORT, 0);
const bits_t MULTIWRITE_MASK = PEEK(0xFF, 0x1FFF, 0xFF, 0xFFFF, 0);

parser BierParser(packet_in packet, out headers_t hdr, inout metadata_t meta,
                  inout standard_metadata_t std) {
    bit<16> targets_left;

    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ethertype) {
            ETHERTYPE_BIER:   bier;
            ETHERTYPE_IPV4:   ipv4;
            ETHERTYPE_TUNNEL: tunnel;
            ETHERTYPE_ARP:    arp;
            default:          accept;
        }
    }

    state ipv4   { packet.extract(hdr.ipv4);   transition accept; }
    state tunnel { packet.extract(hdr.tunnel); transition accept; }
    state arp    { packet.extract(hdr.arp);    transition accept; }

    // RFC 8296 section 2.1.2: the length comes from the BIFT-id, never from the BSL field.
    state bier {
        packet.extract(hdr.bier);
        transition select(hdr.bier.length) {
            LENGTH_256: bits256;
            LENGTH_128: bits128;
            LENGTH_64:  bits64;
            default:    accept;
        }
    }

    state bits256 { packet.extract(hdr.bits);    transition payload; }
    state bits128 { packet.extract(hdr.bits128); transition payload; }
    state bits64  { packet.extract(hdr.bits64);  transition payload; }

    // Only hosts send MultiWrites. What a switch wrapped is opaque, whatever its UDP port.
    state payload {
        transition select(hdr.bier.proto, hdr.bier.bfir_id) {
            (BIER_PROTO_IPV4, 0 &&& FIRST_SWITCH_ID): peek;
            default: accept;
        }
    }

    state peek {
        transition select(packet.lookahead<bits_t>()) {
            0 &&& COUNT:                    accept;
            MULTIWRITE &&& MULTIWRITE_MASK: multiwrite;
            default:                        accept;
        }
    }

    state multiwrite {
        packet.extract(hdr.ipv4);
        packet.extract(hdr.udp);
        packet.extract(hdr.multiwrite);
        targets_left = hdr.multiwrite.count;
        transition targets;
    }

    state targets {
        transition select(targets_left) {
            0:       accept;
            default: target;
        }
    }

    // More than MAX_TARGETS is a parser error.
    state target {
        packet.extract(hdr.targets.next);
        targets_left = targets_left - 1;
        transition targets;
    }
}

control BierDeparser(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}
