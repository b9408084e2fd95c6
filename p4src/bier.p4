/* The headers of BIER itself. The Scapy layers in bierlab.wire describe the same bytes.
 *
 * On BMv2 every copy of every packet pays for each header instance, valid or not, and a sixth as
 * much for each field of the metadata or of a valid header. So headers that always come together
 * are one, and fields that no stage reads are merged.
 */

typedef bit<9>   port_t;
typedef bit<48>  mac_t;
typedef bit<16>  bfr_id_t;
typedef bit<256> bits_t;

const bit<16> ETHERTYPE_IPV4   = 0x0800;
const bit<16> ETHERTYPE_TUNNEL = 0x88B5;  // IEEE 802's first experimental type
const bit<16> ETHERTYPE_BIER   = 0xAB37;

const bit<4> LENGTH_64  = 1;
const bit<4> LENGTH_128 = 2;
const bit<4> LENGTH_256 = 3;

const bit<8> SUB_DOMAIN_TE   = 255;
const bit<6> BIER_PROTO_IPV4 = 4;

// Hosts have BFR-ids below this one. A switch that adds BIER to a packet signs with one above.
const bfr_id_t FIRST_SWITCH_ID = 0x8000;

// RFC 8279 section 3, where a rank is a BFR-id less one.
#define SI_OF(rank)  ((bit<8>) ((rank) >> 8))
#define BIT_OF(rank) ((bits_t) 1 << (bit<8>) (rank))

const bit<8> PRESERVED = 1;  // the metadata that outlives a clone, a resubmit or a recirculation

header ethernet_t {
    mac_t   dst;
    mac_t   src;
    bit<16> ethertype;
}

// A way round a failed link: the ports still to take, a byte each, the next one lowest.
header tunnel_t {
    bit<128> route;
}

// RFC 8296 section 2. The first three fields are the BIFT-id.
#define BIER_FIELDS(bitstring_length) \
    bit<4>   length; \
    bit<8>   sub_domain; \
    bit<8>   si; \
    bit<4>   tc_s; \
    bit<8>   ttl; \
    bit<12>  nibble_version_bsl; \
    bit<20>  entropy; \
    bit<16>  oam_rsv_dscp_proto; \
    bfr_id_t bfir_id; \
    bit<bitstring_length> bits;

#define VERSION(bier) (bier.nibble_version_bsl >> 4 & 0xF)
#define BSL(bier)     ((bit<4>) bier.nibble_version_bsl)
#define PROTO(bier)   ((bit<6>) bier.oam_rsv_dscp_proto)

header bier_t    { BIER_FIELDS(256) }
header bier128_t { BIER_FIELDS(128) }
header bier64_t  { BIER_FIELDS(64) }
