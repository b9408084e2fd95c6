/* The last switch turns a MultiWrite with an address for each receiver into a plain write. */

// Any other parser error is a payload too short to be a MultiWrite, which is no fault.
control AdmitTargets(in headers_t hdr, inout standard_metadata_t std) {
    apply {
        if (hdr.multiwrite.isValid() && hdr.multiwrite.count != 0 && !hdr.targets.isValid()) {
            DROP(BAD_TARGETS);
        }
    }
}

control Resolve(inout headers_t hdr, in metadata_t meta, inout standard_metadata_t std) {
#define TRY(n) \
    if (meta.targets[n * TARGET_BITS - 1:n * TARGET_BITS - 16] == meta.receiver) { \
        hdr.multiwrite.address = meta.targets[n * TARGET_BITS - 17:(n - 1) * TARGET_BITS]; \
    } else
#define LIST_BYTES (hdr.multiwrite.count * (TARGET_BITS / 8))

    apply {
        FOR_1_TO_16(TRY) {
            DROP(NO_TARGET);
        }
        hdr.targets.setInvalid();
        hdr.multiwrite.ip_length = hdr.multiwrite.ip_length - LIST_BYTES;
        hdr.multiwrite.udp_length = hdr.multiwrite.udp_length - LIST_BYTES;
        hdr.multiwrite.udp_checksum = 0;  // RFC 768: none was computed
        hdr.multiwrite.count = 0;
    }
}

control InnerChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(
            hdr.multiwrite.isValid(),
            {hdr.multiwrite.ip_version_ihl_tos, hdr.multiwrite.ip_length,
             hdr.multiwrite.ip_id_to_protocol, hdr.multiwrite.ip_src, hdr.multiwrite.ip_dst},
            hdr.multiwrite.ip_checksum, HashAlgorithm.csum16);
    }
}
