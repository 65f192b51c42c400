// Bytes on disk, by the digest of all that they depend on, so that no entry can go stale.
//
// Entries are machine code, so only a directory that nobody else can write is used. Nothing here fails: an entry that
// cannot be read whole is absent, and one that cannot be written is dropped. Any number of processes may share it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace suture {

using Digest = std::array<uint8_t, 32>;

// Of `text`, and of this build of suture and of LLVM.
Digest DigestOf(std::string_view text);

// The contents of an entry's file, and back. Nothing if they are not whole, or are another key's.
std::string EncodeEntry(const Digest& key, std::string_view payload);
std::optional<std::string_view> DecodeEntry(const Digest& key, std::string_view contents);

class DiskCache {
 public:
  // Makes the directory if need be. With a `capacity` of 0, nothing is loaded or stored.
  DiskCache(std::string directory, int64_t capacity);
  // As SUTURE_CACHE_DIR and SUTURE_CACHE_MB now say.
  static DiskCache FromEnvironment();
  ~DiskCache();
  DiskCache(const DiskCache&) = delete;
  DiskCache& operator=(const DiskCache&) = delete;

  const std::string& directory() const { return directory_; }
  int64_t capacity() const { return capacity_; }
  // Why the directory is refused, or a setting ignored. Empty if all is well.
  const std::string& complaint() const { return complaint_; }

  std::optional<std::string> Load(const Digest& key) const;
  void Store(const Digest& key, std::string_view payload) const;

  struct Usage {
    int64_t entries = 0;
    int64_t bytes = 0;
  };
  // Removes the entries that were used longest ago until at most `bytes` are left, and says what is. Other files are
  // left alone.
  Usage Trim(int64_t bytes) const;

 private:
  DiskCache(std::string directory, int64_t capacity, std::string complaint);

  std::string directory_;
  int64_t capacity_;
  std::string complaint_;
  int descriptor_ = -1;  // Of the directory that was checked, whatever its path may come to mean.
};

}  // namespace suture
