#include "efa/firmware.h"

#include "efa/features.h"

namespace models::efa {
namespace {

uint32_t doorbell(uint32_t uar, uint32_t word) {
  return uar * limits::kPageSize + word * sizeof(uint32_t);
}

CreatedQp create_qp(Adapter& adapter, const CreateQp& command) {
  const uint32_t number = adapter.qps.add(adapter, command);
  return {.handle = number,
          .number = static_cast<uint16_t>(number),
          .send_doorbell = doorbell(command.uar, limits::kFirstSendDoorbell + number),
          .receive_doorbell = doorbell(command.uar, limits::kFirstReceiveDoorbell + number),
          .send_queue = number * limits::kSendQueueBytes};
}

void destroy_qp(Adapter& adapter, uint32_t number) {
  adapter.srd.forget(adapter.qps.at(number));
  adapter.engine.destroy_qp(engine_qpn(number));
  adapter.qps.remove(number);
}

CreatedCq create_cq(Adapter& adapter, const CreateCq& command) {
  const bool interrupts = (command.mode & CreateCq::kInterrupts) != 0;
  const uint32_t number = adapter.cqs.add(adapter.memory, command, adapter.uars.share(command.uar),
                                          interrupts ? adapter.eqs.share(command.eq) : nullptr);
  return {static_cast<uint16_t>(number), command.depth,
          doorbell(command.uar, limits::kFirstCqDoorbell + number)};
}

RegisteredRegion register_region(Adapter& adapter, const RegisterRegion& command) {
  const uint32_t key = adapter.regions.add(command, adapter.pds.share(command.pd));
  return {key, key};
}

Answer read_statistics(const Statistics& counters, const GetStatistics& command) {
  const std::array groups{overlay<Answer>(counters.packets), overlay<Answer>(counters.messages),
                          overlay<Answer>(counters.reads), overlay<Answer>(counters.writes)};
  require(command.group < groups.size() && command.scope == 0, "no such statistics");
  return groups.at(command.group);
}

Answer execute(Adapter& adapter, const Command& command) {
  const auto answer = [](const auto& value) { return overlay<Answer>(value); };
  const uint16_t number = overlay<ObjectCommand<uint16_t>>(command).number;
  const uint32_t long_number = overlay<ObjectCommand<uint32_t>>(command).number;
  const Feature feature = overlay<FeatureCommand>(command).feature;

  switch (command.header.opcode) {
    case Opcode::CreateQp:
      return answer(create_qp(adapter, overlay<CreateQp>(command)));
    case Opcode::ModifyQp: {
      const auto modify = overlay<ModifyQp>(command);
      adapter.qps.at(modify.handle).modify(modify);
      return {};
    }
    case Opcode::QueryQp:
      return answer(adapter.qps.at(long_number).query());
    case Opcode::DestroyQp:
      destroy_qp(adapter, long_number);
      return {};
    case Opcode::CreateAh: {
      const auto create = overlay<CreateAh>(command);
      return answer(adapter.address_handles.add(create, adapter.pds.share(create.pd)));
    }
    case Opcode::DestroyAh:
      adapter.address_handles.remove(overlay<DestroyAh>(command));
      return {};
    case Opcode::RegisterRegion:
      return answer(register_region(adapter, overlay<RegisterRegion>(command)));
    case Opcode::DeregisterRegion:
      adapter.regions.remove(long_number);
      return {};
    case Opcode::CreateCq:
      return answer(create_cq(adapter, overlay<CreateCq>(command)));
    case Opcode::DestroyCq:
      adapter.cqs.remove(number);
      return {};
    case Opcode::GetFeature:
      return describe(feature, adapter.address);
    case Opcode::SetFeature:  // Neither changes what the model does.
      require(feature == Feature::Notices || feature == Feature::Host, "no such feature can be set",
              AdminStatus::Unsupported);
      return {};
    case Opcode::GetStatistics:
      return read_statistics(adapter.statistics, overlay<GetStatistics>(command));
    case Opcode::AllocatePd:
      return answer(adapter.pds.add());
    case Opcode::FreePd:
      adapter.pds.remove(number);
      return {};
    case Opcode::AllocateUar:
      return answer(adapter.uars.add());
    case Opcode::FreeUar:
      adapter.uars.remove(number);
      return {};
    case Opcode::CreateEq:
      return answer(
          adapter.eqs.add(adapter.memory, adapter.interrupts, overlay<CreateEq>(command)));
    case Opcode::DestroyEq:
      adapter.eqs.remove(number);
      return {};
  }
  throw Refusal{AdminStatus::BadOpcode, "an unknown opcode"};
}

}  // namespace

AdminCompletion execute_command(Adapter& adapter, const Command& command, std::FILE* log) {
  AdminCompletion completion{.id = command.header.id};
  const char* outcome = "done";
  try {
    completion.answer = execute(adapter, command);
  } catch (const Refusal& refusal) {
    completion.status = refusal.status;
    outcome = refusal.reason;
  }
  if (log != nullptr) {
    std::fprintf(log, "efa: command %d: %s\n", static_cast<int>(command.header.opcode), outcome);
  }
  return completion;
}

}  // namespace models::efa
