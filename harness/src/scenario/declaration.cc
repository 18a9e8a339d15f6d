#include "scenario/declaration.h"

#include <algorithm>
#include <set>

namespace conform {

namespace detail {
namespace {

std::vector<Declaration>& registry() {
  static std::vector<Declaration> all;
  return all;
}

bool binds(const Source& source, ibv_transport_type transport) {
  switch (source.kind) {
    case Source::Kind::man:
    case Source::Kind::header:
      return true;
    case Source::Kind::iwarp:
      return transport == IBV_TRANSPORT_IWARP;
    case Source::Kind::ibta:
      return transport == IBV_TRANSPORT_IB;
    case Source::Kind::practice:
      break;
  }
  return false;
}

Clause level_clause(Level level, const char* requirement) {
  return [=](Declaration& declaration) {
    declaration.levels.push_back(level);
    declaration.requirement = requirement;
  };
}

template <class Member, class Given>
Clause appending(std::vector<Member> Declaration::*member, std::initializer_list<Given> given) {
  return [member, values = std::vector<Member>(given.begin(), given.end())](Declaration& to) {
    (to.*member).insert((to.*member).end(), values.begin(), values.end());
  };
}

}  // namespace

const char* name_of(Level level) {
  return level == Level::must ? "must" : level == Level::should ? "should" : "observe";
}

Clause basis_clause(std::initializer_list<Source> sources) {
  return appending(&Declaration::basis, sources);
}
Clause needs_clause(std::initializer_list<Need> needs) {
  return appending(&Declaration::needs, needs);
}
Clause tags_clause(std::initializer_list<const char*> tags) {
  return appending(&Declaration::tags, tags);
}
Clause each_clause(std::initializer_list<Axis> axes) { return appending(&Declaration::axes, axes); }

Registration::Registration(const char* name, const char* file, int line, void (*body)(),
                           std::initializer_list<Clause> clauses) noexcept {
  Declaration declaration{.name = name, .file = file, .line = line, .body = body};
  const std::string root = "cases/";
  const size_t start = declaration.file.rfind(root) + root.size();
  declaration.binary = declaration.file.substr(start, declaration.file.rfind('.') - start);
  for (const Clause& clause : clauses) clause(declaration);
  registry().push_back(std::move(declaration));
}

Level Declaration::level_on(ibv_transport_type transport) const {
  const bool bound =
      std::ranges::any_of(basis, [&](const Source& source) { return binds(source, transport); });
  return levels.front() == Level::must && !bound ? Level::should : levels.front();
}

std::string Declaration::mistake() const {
  if (levels.size() != 1) return "it needs exactly one of must(), should() and observe()";
  if (requirement.empty()) return "its requirement is empty";
  if (basis.empty()) return "it has no basis()";
  if (levels.front() == Level::must && level_on(IBV_TRANSPORT_IB) != Level::must &&
      level_on(IBV_TRANSPORT_IWARP) != Level::must) {
    return "practice() alone does not support a must()";
  }
  std::set<std::string> seen;
  for (const Instance& instance : instances_of(*this)) {
    if (!seen.insert(instance.parameters()).second) {
      return "the parameters " + instance.parameters() + " occur twice";
    }
  }
  return seen.empty() ? "no choice of its parameters is left" : "";
}

std::string Instance::parameters() const {
  std::string text;
  for (const Axis::Point* point : points) text += (text.empty() ? "[" : ",") + point->label;
  return text.empty() ? text : text + "]";
}

std::string Instance::id() const {
  return declaration->binary + "/" + declaration->name + parameters();
}

std::vector<Need> Instance::needs() const {
  std::vector<Need> all;
  const auto add = [&](const std::vector<Need>& more) {
    for (const Need& need : more) {
      if (std::ranges::find(all, need.name, &Need::name) == all.end()) all.push_back(need);
    }
  };
  add(declaration->needs);
  for (const Axis::Point* point : points) add(point->needs);
  return all;
}

bool Instance::has_need(const Need& need) const {
  const auto lists_it = [&](const auto* part) {
    return std::ranges::find(part->needs, need.name, &Need::name) != part->needs.end();
  };
  return lists_it(declaration) || std::ranges::any_of(points, lists_it);
}

void Instance::select_parameters(bool selected) const {
  for (const Axis::Point* point : points) point->select(selected);
}

std::vector<Instance> instances_of(const Declaration& declaration) {
  std::vector<Instance> instances{{&declaration, {}}};
  for (const Axis& axis : declaration.axes) {
    std::vector<Instance> product;
    for (const Instance& partial : instances) {
      for (const Axis::Point& point : axis.points) {
        product.push_back(partial);
        product.back().points.push_back(&point);
      }
    }
    instances = std::move(product);
  }
  std::erase_if(instances, [&](const Instance& instance) {
    instance.select_parameters(true);
    const bool applies = std::ranges::all_of(declaration.filters, [](auto keep) { return keep(); });
    instance.select_parameters(false);
    return !applies;
  });
  return instances;
}

const std::vector<Declaration>& declarations() { return registry(); }

std::vector<Instance> all_instances() {
  std::vector<Instance> all;
  for (const Declaration& declaration : declarations()) {
    const std::vector<Instance> more = instances_of(declaration);
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

}  // namespace detail

using detail::Clause;
using detail::Declaration;
using detail::Level;

Clause must(const char* requirement) { return detail::level_clause(Level::must, requirement); }
Clause should(const char* requirement) { return detail::level_clause(Level::should, requirement); }
Clause observe(const char* subject) { return detail::level_clause(Level::observe, subject); }
Clause where(bool (*applies)()) { return detail::appending(&Declaration::filters, {applies}); }
Clause formerly(const char* id) { return detail::appending(&Declaration::former_ids, {id}); }
Clause deadline(double seconds) {
  return [seconds](Declaration& declaration) { declaration.deadline_seconds = seconds; };
}

}  // namespace conform
