#include "backend/jit/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Support/BLAKE3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"

namespace suture {
namespace {

constexpr std::string_view kMagic = "suture1\n";
constexpr std::string_view kSuffix = ".suture";
constexpr size_t kNameDigits = 40;
constexpr int64_t kLargestEntry = 64 << 20;
constexpr int64_t kDefaultMegabytes = 256;
constexpr int64_t kMostMegabytes = int64_t{1} << 30;
constexpr int64_t kBlockBytes = 4096;
constexpr int64_t kTrimsPerCapacity = 32;
constexpr time_t kSecondsUntilAbandoned = 3600;

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Returns the ELF notes of the binary that this code is in. They include the linker's hash of that binary.
std::string BuildId() {
  std::string notes;
  const auto visit = [](dl_phdr_info* object, size_t, void* found) {
    const auto headers = absl::MakeConstSpan(object->dlpi_phdr, object->dlpi_phnum);
    const auto holds_us = [&](const auto& header) {
      return header.p_type == PT_LOAD &&
             reinterpret_cast<uintptr_t>(&kMagic) - (object->dlpi_addr + header.p_vaddr) < header.p_memsz;
    };
    if (std::ranges::none_of(headers, holds_us)) return 0;
    for (const auto& header : headers) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto* start = reinterpret_cast<const char*>(object->dlpi_addr + header.p_vaddr);
      if (header.p_type == PT_NOTE) static_cast<std::string*>(found)->append(start, header.p_memsz);
    }
    return 1;
  };
  dl_iterate_phdr(visit, &notes);
  return notes;
}

const std::string& build_id = *new std::string(BuildId() + LLVM_VERSION_STRING);

std::string_view AsText(const Digest& digest) { return {reinterpret_cast<const char*>(digest.data()), digest.size()}; }

Digest Hash(std::string_view first, std::string_view second) {
  llvm::BLAKE3 hasher;
  hasher.update(first);
  hasher.update(second);
  return hasher.final();
}

std::string NameOf(const Digest& key) {
  return absl::BytesToHexString(std::string(AsText(key))).substr(0, kNameDigits).append(kSuffix);
}

bool IsPrivate(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

int64_t BytesOnDisk(int64_t size) { return (size + kBlockBytes - 1) / kBlockBytes * kBlockBytes; }

}  // namespace

Digest DigestOf(std::string_view text) { return Hash(build_id, text); }

std::string EncodeEntry(const Digest& key, std::string_view payload) {
  return std::string(kMagic).append(AsText(Hash(AsText(key), payload))).append(payload);
}

std::optional<std::string_view> DecodeEntry(const Digest& key, std::string_view contents) {
  if (contents.size() < kMagic.size() + key.size() || !contents.starts_with(kMagic)) return std::nullopt;
  const std::string_view payload = contents.substr(kMagic.size() + key.size());
  if (contents.substr(kMagic.size(), key.size()) != AsText(Hash(AsText(key), payload))) return std::nullopt;
  return payload;
}

DiskCache::DiskCache(std::string directory, int64_t capacity) : DiskCache(std::move(directory), capacity, "") {}

DiskCache::DiskCache(std::string directory, int64_t capacity, std::string complaint)
    : directory_(std::move(directory)), capacity_(capacity), complaint_(std::move(complaint)) {
  const auto open_directory = [&] { return open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); };
  descriptor_ = open_directory();
  if (descriptor_ < 0 && capacity_ > 0 && !directory_.empty()) {
    std::error_code ignored;
    std::filesystem::create_directories((std::filesystem::path(directory_) / "").parent_path().parent_path(), ignored);
    mkdir(directory_.c_str(), S_IRWXU);
    descriptor_ = open_directory();
  }
  if (struct stat status{}; descriptor_ >= 0 && (fstat(descriptor_, &status) != 0 || !IsPrivate(status))) {
    close(std::exchange(descriptor_, -1));
    if (capacity_ > 0)
      complaint_ = absl::StrCat("the cache directory ", directory_,
                                " is not used, since other users can write to it; make it yours alone with `chown` and "
                                "`chmod go-w`, or set SUTURE_CACHE_DIR");
  }
}

DiskCache DiskCache::FromEnvironment() {
  std::string directory = Environment("SUTURE_CACHE_DIR");
  const std::string home = Environment("HOME");
  if (directory.starts_with("~/")) directory.replace(0, 1, home);
  if (const std::string base = Environment("XDG_CACHE_HOME"); directory.empty())
    directory = base.starts_with('/') ? base + "/suture" : home.empty() ? "" : home + "/.cache/suture";
  const std::string size = Environment("SUTURE_CACHE_MB");
  int64_t megabytes = 0;
  if (absl::SimpleAtoi(size, &megabytes) && megabytes >= 0 && megabytes <= kMostMegabytes)
    return {directory, megabytes << 20};
  return {directory, kDefaultMegabytes << 20,
          size.empty()
              ? ""
              : absl::StrCat("SUTURE_CACHE_MB='", size, "' is ignored: it must be a whole number of megabytes")};
}

DiskCache::~DiskCache() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::optional<std::string> DiskCache::Load(const Digest& key) const {
  if (descriptor_ < 0 || capacity_ == 0) return std::nullopt;
  const int file = openat(descriptor_, NameOf(key).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  const absl::Cleanup close_file = [file] { close(file); };
  struct stat status{};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || !IsPrivate(status) || status.st_size > kLargestEntry)
    return std::nullopt;
  std::string contents(status.st_size, '\0');
  if (read(file, contents.data(), contents.size()) != status.st_size) return std::nullopt;
  const std::optional<std::string_view> payload = DecodeEntry(key, contents);
  if (!payload) return std::nullopt;
  futimens(file, nullptr);  // Trim takes the modification time for the time of last use.
  return std::string(*payload);
}

void DiskCache::Store(const Digest& key, std::string_view payload) const {
  if (descriptor_ < 0 || capacity_ == 0) return;
  const std::string contents = EncodeEntry(key, payload);
  const std::string name = NameOf(key);
  const std::string draft = absl::StrCat(name, ".", gettid());
  unlinkat(descriptor_, draft.c_str(), 0);
  const int file = openat(descriptor_, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return;
  // The checksum makes an fsync unnecessary: a file that a crash leaves half written reads as absent.
  const bool is_whole = write(file, contents.data(), contents.size()) == std::ssize(contents);
  if (close(file) != 0 || !is_whole || renameat(descriptor_, draft.c_str(), descriptor_, name.c_str()) != 0)
    unlinkat(descriptor_, draft.c_str(), 0);

  // Listing the directory is slow, so only a pseudo-random share of stores, chosen by the key, trim the cache. That way
  // processes need not share a counter.
  uint64_t lot = 0;
  std::memcpy(&lot, key.data(), sizeof(lot));
  const int64_t slack = capacity_ / kTrimsPerCapacity;
  if (std::cmp_less(lot % (slack + 1), BytesOnDisk(std::ssize(contents)) * 4)) Trim(capacity_ - 4 * slack);
}

DiskCache::Usage DiskCache::Trim(int64_t bytes) const {
  DIR* listing = descriptor_ < 0 ? nullptr : fdopendir(openat(descriptor_, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (listing == nullptr) return {};
  const absl::Cleanup close_listing = [listing] { closedir(listing); };
  // The entries sort by the time of their last use.
  std::vector<std::tuple<time_t, int64_t, std::string, int64_t>> entries;
  Usage usage;
  while (const dirent* found = readdir(listing)) {
    const std::string_view name = found->d_name;
    struct stat status{};
    if (name.find_first_not_of("0123456789abcdef") != kNameDigits || !name.substr(kNameDigits).starts_with(kSuffix) ||
        fstatat(descriptor_, found->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    if (name.ends_with(kSuffix)) {
      entries.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, name, BytesOnDisk(status.st_size));
      usage = {usage.entries + 1, usage.bytes + BytesOnDisk(status.st_size)};
    } else if (bytes == 0 || std::time(nullptr) - status.st_mtim.tv_sec > kSecondsUntilAbandoned) {
      unlinkat(descriptor_, found->d_name, 0);
    }
  }
  std::ranges::sort(entries);
  for (const auto& [seconds, nanoseconds, name, size] : entries) {
    if (usage.bytes <= bytes && bytes > 0) break;
    if (unlinkat(descriptor_, name.c_str(), 0) == 0) usage = {usage.entries - 1, usage.bytes - size};
  }
  return usage;
}

}  // namespace suture
